"""A notebook's handle on its run: the data, the cache, and the files that it reads and writes."""

import os
import time
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import Image
from matplotlib.figure import Figure

from prostseg_utils.data.io import write_volume
from prostseg_utils.data.lazy import Lazy, looked_up
from prostseg_utils.data.volume import Volume
from prostseg_utils.figures.sliders import with_sliders
from prostseg_utils.metrics.scores import score
from prostseg_utils.metrics.tables import source_number, to_csv
from prostseg_utils.runner.entry import Entry
from prostseg_utils.runner.plan import Plan
from prostseg_utils.runner.progress import TO_TERMINAL
from prostseg_utils.runner.results import mask_file, stored_arrays, stored_masks, stored_scores, stored_volumes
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
        self.grids = plan.grids
        cache = replace(plan.cache, dask_address=dask)
        self.cached, self.map = cache.call, cache.map
        self._entry = Entry(plan, notebook, started_s)

    def __repr__(self) -> str:
        kind = "synthetic cases" if self.plan.synthetic else "cases"
        return f"{self.plan.cohort}: {len(self.images)} {kind}, profile {Path(self.plan.profile).stem}"

    def begin_ablations(self, section: str) -> Any:
        """That section of the `ablations` parameters. The notebook's results depend on it from here on."""
        self._entry.sources["ablations"] = self.parameters.ablations.model_dump(mode="json", include={section})
        return getattr(self.parameters.ablations, section)

    def score(self, masks: Mapping[str, Mapping[str, Volume]], study: str, split: str | None = None) -> pd.DataFrame:
        """Rows for `metrics.csv`, from each method's masks. `split` defaults to a case's role in the thesis's."""
        role = self.split.role
        return pd.DataFrame(
            {"study": study, "method": method, "split": split or role(case), "case": case, **vars(scores)}
            for method, by_case in masks.items()
            for case, scores in self.map(score, by_case, self.labels).items()
        )

    def save_figure(self, figure: Figure, name: str) -> Image:
        if number := source_number(name, "Fig."):
            figure.suptitle(f"{number} · {figure.get_suptitle()}", parse_math=False)
        file, title = f"figures/{name}.png", {"Title": figure.get_suptitle()}
        self._entry.save({file: self._marked(figure)}, partial(Figure.savefig, dpi=100, metadata=title))
        return Image((self.folder / file).read_bytes())

    def explore(
        self, draw: Callable[..., Figure], start: Mapping[str, Any] | None = None, **choices: Sequence[Any]
    ) -> Any:
        """Show `draw`'s figure, with a slider for each keyword. Nothing is saved."""
        return with_sliders(lambda **values: self._marked(draw(**values)), choices, start or {})

    def _marked(self, figure: Figure) -> Figure:
        if self.plan.synthetic:
            figure.supxlabel("Synthetic phantoms, not MRI", color="crimson", x=0.995, ha="right", size="medium")
        return figure

    def save_table(self, table: pd.DataFrame, name: str, folder: str = "tables") -> pd.DataFrame:
        marked = table.assign(data="synthetic") if self.plan.synthetic else table
        self._entry.save({Path(folder, f"{name}.csv").as_posix(): to_csv(marked).encode()}, _write_bytes)
        return marked

    def save_masks(self, masks: Mapping[str, Volume], method: str) -> None:
        files = looked_up(masks, {mask_file(method, case): case for case in masks})
        self._entry.save(files, write_volume, read_later=attrgetter("voxels"))

    def load_masks(self, method: str, folders: Mapping[str, Path] | None = None) -> Lazy[Volume]:
        """Every case's mask; or with `folders`, those cases' masks, each from that run's folder."""
        folders = folders or dict.fromkeys(self.grids, self.folder)
        paths = {case: folder / mask_file(method, case) for case, folder in folders.items()}
        return stored_volumes(paths, self.grids, "bool")

    def load_all_masks(self, *notebooks: str) -> dict[str, Lazy[Volume]]:
        """Of every method that these notebooks ran."""
        return stored_masks(self.folder, self.plan.files_of(notebooks), self.grids)

    def save_preprocessed(self, images: Mapping[str, Volume]) -> None:
        files = looked_up(images, {f"preprocessed/{case}.nii": case for case in images})
        self._entry.save(files, write_volume, read_later=attrgetter("voxels"))

    def load_preprocessed(self) -> Lazy[Volume]:
        paths = {case: self.folder / "preprocessed" / f"{case}.nii" for case in self.grids}
        return stored_volumes(paths, self.grids, "float32")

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
        return stored_scores(self.folder / "scores" / f"{notebook}.csv", self.images)

    def save_training(self, steps: Mapping[str, int], voxel_mm: Sequence[float]) -> pd.DataFrame:
        """For each method, the optimiser's steps over all its networks, for tables to state."""
        voxel = " × ".join(f"{mm:g}" for mm in reversed(voxel_mm))
        rows = pd.DataFrame({"method": list(steps), "voxel_mm": voxel, "training_steps": list(steps.values())})
        self.save_table(rows, self.notebook, folder="training")
        return rows

    def load_training(self, *notebooks: str) -> pd.DataFrame:
        columns = ["method", "voxel_mm", "training_steps"]
        files = (file for file in self.plan.files_of(notebooks) if file.startswith("training/"))
        rows = [row for file in files for row in pd.read_csv(self.folder / file).to_dict("records")]
        return pd.DataFrame(rows, columns=columns)

    def save_arrays(self, arrays: Mapping[str, Any], name: str) -> None:
        """Named arrays as `name.npz`. None is stored as NaN."""
        plain = {key: np.asarray(np.nan if value is None else value) for key, value in arrays.items()}
        self._entry.save({f"{name}.npz": plain}, _write_arrays, read_later=dict)

    def load_arrays(self, name: str) -> dict[str, Any]:
        return stored_arrays(self.folder / f"{name}.npz")

    def finish(self) -> None:
        """Record that the results are whole. `metrics.csv` then holds the rows of every up-to-date notebook."""
        with locked(self.plan.home):
            self._entry.finish()
            paths = (self.folder / "scores" / f"{name}.csv" for name in self.plan.current_notebooks())
            if parts := [pd.read_csv(path, dtype=str, keep_default_na=False) for path in paths if path.exists()]:
                write_text(pd.concat(parts).to_csv(index=False, lineterminator="\n"), self.folder / "metrics.csv")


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
