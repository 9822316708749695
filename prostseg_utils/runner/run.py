"""A notebook's handle on its run: the data, the cache, and the files that it reads and writes."""

import os
import time
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import Image
from matplotlib.figure import Figure

from prostseg_utils.data.io import read_volume, write_volume
from prostseg_utils.data.text import spreadsheet_safe
from prostseg_utils.data.volume import Volume
from prostseg_utils.metrics.tables import to_csv
from prostseg_utils.runner.cache import Cache
from prostseg_utils.runner.fingerprint import fingerprint
from prostseg_utils.runner.notebooks import upstream
from prostseg_utils.runner.plan import Plan
from prostseg_utils.runner.progress import TO_TERMINAL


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
        self._started = time.monotonic()
        _leave_notebooks_folder(out)
        plan = Plan.make(data, profile, out, overrides)
        plan.require_inputs(notebook)
        plan.claim_folder()
        self.notebook, self.plan = notebook, plan
        self.parameters, self.folder, self.split = plan.parameters, plan.folder, plan.split
        self.images, self.labels = plan.images, plan.labels
        cache = Cache(plan.folder / "cache", dask)
        self.cached, self.map = cache.call, cache.map
        self._earlier_files = plan.read_record()["notebooks"].get(notebook, {}).get("files", [])
        self._written: dict[str, str] = {}
        self._marked_unfinished = False

    def __repr__(self) -> str:
        kind = "synthetic cases" if self.plan.synthetic else "cases"
        return f"{self.plan.cohort}: {len(self.images)} {kind}, profile {Path(self.plan.profile).stem}"

    def save_figure(self, figure: Figure, name: str) -> Image:
        if self.plan.synthetic:
            figure.supxlabel("Synthetic phantoms, not MRI", color="crimson", x=0.995, ha="right", size="medium")
        path = self._claim(f"figures/{name}.png")
        figure.savefig(path, dpi=100)
        return Image(path.read_bytes())

    def save_table(self, table: pd.DataFrame, name: str, folder: str = "tables") -> pd.DataFrame:
        marked = table.assign(data="synthetic") if self.plan.synthetic else table
        self._claim(Path(folder, f"{name}.csv").as_posix()).write_text(to_csv(marked), encoding="utf-8")
        return marked

    def save_masks(self, masks: Mapping[str, Volume], method: str) -> None:
        for case, mask in masks.items():
            write_volume(mask, self._claim(f"masks/{method}/{case}.nii.gz", mask.voxels))

    def load_masks(self, method: str) -> dict[str, Volume]:
        return {case: self._load(f"masks/{method}/{case}.nii.gz", case).above(0) for case in self.images}

    def save_preprocessed(self, images: Mapping[str, Volume]) -> None:
        for case, image in images.items():
            write_volume(image, self._claim(f"preprocessed/{case}.nii", image.voxels))

    def load_preprocessed(self) -> dict[str, Volume]:
        return {case: self._load(f"preprocessed/{case}.nii", case) for case in self.images}

    def save_network(self, saved: bytes, name: str) -> None:
        self._claim(f"models/{name}.keras").write_bytes(saved)

    def load_network(self, name: str) -> bytes:
        return (self.folder / "models" / f"{name}.keras").read_bytes()

    def save_files(self, files: Mapping[str, bytes], folder: str) -> None:
        for name, content in files.items():
            self._claim(f"{folder}/{name}", content).write_bytes(content)

    def save_scores(self, rows: pd.DataFrame) -> pd.DataFrame:
        """This notebook's rows of `metrics.csv`."""
        return self.save_table(rows, self.notebook, folder="scores")

    def load_scores(self, notebook: str) -> pd.DataFrame:
        rows = pd.read_csv(self.folder / "scores" / f"{notebook}.csv", dtype={"case": str}, keep_default_na=False)
        return rows.assign(case=rows["case"].map({spreadsheet_safe(name): name for name in self.images}))

    def save_arrays(self, arrays: Mapping[str, Any], name: str) -> None:
        """Named arrays as `name.npz`. None is stored as NaN."""
        plain: dict[str, Any] = {key: np.asarray(np.nan if value is None else value) for key, value in arrays.items()}
        # np.savez takes names as keywords, and a case may be called "file".
        with zipfile.ZipFile(self._claim(f"{name}.npz", plain), "w") as archive:
            for key, array in plain.items():
                with archive.open(f"{key}.npy", "w") as member:
                    np.save(member, array, allow_pickle=False)

    def load_arrays(self, name: str) -> dict[str, np.ndarray]:
        with np.load(self.folder / f"{name}.npz") as arrays:
            return dict(arrays)

    def finish(self) -> None:
        """Record that the results are whole, and remove those of an earlier pass that this one did not write."""
        for file in set(self._earlier_files) - self._written.keys():
            if (self.folder / file).resolve().is_relative_to(self.folder.resolve()):
                (self.folder / file).unlink(missing_ok=True)
        records = self.plan.read_record()["notebooks"]
        record = {
            "seconds": round(time.monotonic() - self._started, 1),
            "inputs": self.plan.inputs(self.notebook),
            "read": {source: records[source]["wrote"] for source in upstream(self.notebook)},
            "wrote": fingerprint(sorted(item for item in self._written.items() if item[1])),
            "files": list(self._written),
        }
        self.plan.write_record({self.notebook: record})
        self._earlier_files, self._marked_unfinished = list(self._written), False
        self._join_scores()

    def _join_scores(self) -> None:
        """`metrics.csv` holds the rows of every notebook that is up to date."""
        paths = (self.folder / "scores" / f"{name}.csv" for name in self.plan.current_notebooks())
        if parts := [pd.read_csv(path, dtype=str, keep_default_na=False) for path in paths if path.exists()]:
            pd.concat(parts).to_csv(self.folder / "metrics.csv", index=False, lineterminator="\n")

    def _load(self, file: str, case: str) -> Volume:
        # NIfTI rounds geometry to float32; the scan's own grid is exact.
        return self.images[case].with_voxels(read_volume(self.folder / file).voxels)

    def _claim(self, file: str, content: Any = None) -> Path:
        """The path for a result. `content` is given for those that later notebooks read."""
        checksum = "" if content is None else fingerprint(content)
        if checksum and not self._marked_unfinished:
            # Until `finish`, the folder holds a mix of two passes, which nothing may build on.
            self.plan.write_record({self.notebook: {"files": self._earlier_files}})
            self._marked_unfinished = True
        self._written[file] = checksum
        path = self.folder / file
        path.parent.mkdir(parents=True, exist_ok=True)
        return path


def _leave_notebooks_folder(out: str | None) -> None:
    """JupyterLab starts a kernel beside its notebook. Move to where the command runs, so that paths mean the same."""
    here = Path.cwd()
    if here.name == "notebooks" and TO_TERMINAL not in os.environ:
        # An executed copy lies in <home>/<out>/notebooks.
        homes = [folder for folder in here.parents if out and folder / out == here.parent]
        os.chdir(homes[0] if homes else here.parent)
