"""A notebook's handle on its run: the data, the cache, and the files that it reads and writes."""

import os
import time
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import Image
from matplotlib.figure import Figure

from prostseg_utils.data.files import read_onto
from prostseg_utils.data.io import write_volume
from prostseg_utils.data.lazy import Deferred, Lazy, looked_up
from prostseg_utils.data.text import spreadsheet_safe
from prostseg_utils.data.volume import Volume
from prostseg_utils.metrics.tables import to_csv
from prostseg_utils.runner.entry import Entry
from prostseg_utils.runner.fingerprint import Content
from prostseg_utils.runner.plan import Plan
from prostseg_utils.runner.progress import TO_TERMINAL
from prostseg_utils.runner.writing import locked, write_text


class Run:
    """Open one at the top of a notebook, with its parameters cell, and `finish()` it at the end."""

    def __init__(
        self,
        notebook: str,
        data: str | None = None,
        profile: str | None = None,
        out: str | None = None,
        overrides: Sequence[str] = (),
        dask: str | None = None,
    ) -> None:
        started_s = time.monotonic()
        _leave_notebooks_folder(out)
        plan = Plan.make(data, profile, out, overrides)
        plan.require_inputs(notebook)
        self.notebook, self.plan = notebook, plan
        self.parameters, self.folder, self.split = plan.parameters, plan.folder, plan.split
        self.images, self.labels = plan.kept(plan.cases)
        self.grids = {name: summary.grid for name, summary in plan.cases.summaries.items()}
        cache = replace(plan.cache, dask_address=dask)
        self.cached, self.map = cache.call, cache.map
        self._entry = Entry(plan, notebook, started_s)

    def __repr__(self) -> str:
        kind = "synthetic cases" if self.plan.synthetic else "cases"
        return f"{self.plan.cohort}: {len(self.images)} {kind}, profile {Path(self.plan.profile).stem}"

    def save_figure(self, figure: Figure, name: str) -> Image:
        if self.plan.synthetic:
            figure.supxlabel("Synthetic phantoms, not MRI", color="crimson", x=0.995, ha="right", size="medium")
        file = f"figures/{name}.png"
        self._entry.save({file: figure}, partial(Figure.savefig, dpi=100))
        return Image((self.folder / file).read_bytes())

    def save_table(self, table: pd.DataFrame, name: str, folder: str = "tables") -> pd.DataFrame:
        marked = table.assign(data="synthetic") if self.plan.synthetic else table
        self._entry.save({Path(folder, f"{name}.csv").as_posix(): to_csv(marked).encode()}, _write_bytes)
        return marked

    def save_masks(self, masks: Mapping[str, Volume], method: str) -> None:
        files = looked_up(masks, {f"masks/{method}/{case}.nii.gz": case for case in masks})
        self._entry.save(files, write_volume, read_later=attrgetter("voxels"))

    def load_masks(self, method: str) -> Lazy[Volume]:
        return self._load_volumes(f"masks/{method}", ".nii.gz", "bool")

    def save_preprocessed(self, images: Mapping[str, Volume]) -> None:
        files = looked_up(images, {f"preprocessed/{case}.nii": case for case in images})
        self._entry.save(files, write_volume, read_later=attrgetter("voxels"))

    def load_preprocessed(self) -> Lazy[Volume]:
        return self._load_volumes("preprocessed", ".nii", "float32")

    def save_network(self, saved: bytes, name: str) -> None:
        self._entry.save({f"models/{name}.keras": saved}, _write_bytes)

    def load_network(self, name: str) -> bytes:
        return (self.folder / "models" / f"{name}.keras").read_bytes()

    def save_files(self, files: Mapping[str, bytes], folder: str) -> None:
        self._entry.save({f"{folder}/{name}": data for name, data in files.items()}, _write_bytes, read_later=bytes)

    def save_scores(self, rows: pd.DataFrame) -> pd.DataFrame:
        """This notebook's rows of `metrics.csv`."""
        return self.save_table(rows, self.notebook, folder="scores")

    def load_scores(self, notebook: str) -> pd.DataFrame:
        rows = pd.read_csv(self.folder / "scores" / f"{notebook}.csv", dtype={"case": str}, keep_default_na=False)
        return rows.assign(case=rows["case"].map({spreadsheet_safe(name): name for name in self.images}))

    def save_arrays(self, arrays: Mapping[str, Any], name: str) -> None:
        """Named arrays as `name.npz`. None is stored as NaN."""
        plain = {key: np.asarray(np.nan if value is None else value) for key, value in arrays.items()}
        self._entry.save({f"{name}.npz": plain}, _write_arrays, read_later=dict)

    def load_arrays(self, name: str) -> dict[str, np.ndarray]:
        with np.load(self.folder / f"{name}.npz") as arrays:
            return dict(arrays)

    def finish(self) -> None:
        """Record that the results are whole. `metrics.csv` then holds the rows of every up-to-date notebook."""
        with locked(self.folder):
            self._entry.finish()
            paths = (self.folder / "scores" / f"{name}.csv" for name in self.plan.current_notebooks())
            if parts := [pd.read_csv(path, dtype=str, keep_default_na=False) for path in paths if path.exists()]:
                write_text(pd.concat(parts).to_csv(index=False, lineterminator="\n"), self.folder / "metrics.csv")

    def _load_volumes(self, folder: str, suffix: str, dtype: str) -> Lazy[Volume]:
        volumes = {}
        for case, grid in self.grids.items():
            path = self.folder.absolute() / folder / f"{case}{suffix}"
            volumes[case] = Deferred(read_onto, (path, grid, dtype), identity=(Content(path), grid, dtype))
        return Lazy(volumes)


def _write_bytes(content: bytes, path: Path) -> None:
    path.write_bytes(content)


def _write_arrays(arrays: Mapping[str, np.ndarray], path: Path) -> None:
    # np.savez takes names as keywords, and a case may be called "file".
    with zipfile.ZipFile(path, "w") as archive:
        for key, array in arrays.items():
            with archive.open(f"{key}.npy", "w") as member:
                np.save(member, array, allow_pickle=False)


def _leave_notebooks_folder(out: str | None) -> None:
    """JupyterLab starts a kernel beside its notebook. Move to where the command runs, so that paths mean the same."""
    here = Path.cwd()
    if here.name == "notebooks" and TO_TERMINAL not in os.environ:
        # An executed copy lies in <home>/<out>/notebooks.
        homes = [folder for folder in here.parents if out and folder / out == here.parent]
        os.chdir(homes[0] if homes else here.parent)
