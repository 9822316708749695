"""Reading what notebooks have written to a run's folder."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from prostseg_utils.data.files import read_onto
from prostseg_utils.data.lazy import Deferred, Lazy
from prostseg_utils.data.text import spreadsheet_safe
from prostseg_utils.data.volume import Grid, Volume
from prostseg_utils.errors import InputError
from prostseg_utils.runner.fingerprint import Content


def mask_file(method: str, case: str) -> str:
    return f"masks/{method}/{case}.nii.gz"


def stored_volumes(paths: Mapping[str, Path], grids: Mapping[str, Grid], dtype: str) -> Lazy[Volume]:
    """Each case's file, on its scan's grid."""
    if missing := [path for path in paths.values() if not path.exists()]:
        raise InputError(f"{missing[0]} is missing. Run the earlier notebooks again.")
    arguments = {case: (path.absolute(), grids[case], dtype) for case, path in paths.items()}
    return Lazy({case: Deferred(read_onto, row, (Content(row[0]), *row[1:])) for case, row in arguments.items()})


def stored_masks(folder: Path, files: Iterable[str], grids: Mapping[str, Grid]) -> dict[str, Lazy[Volume]]:
    """The masks among `files`, by method."""
    paths: dict[str, dict[str, Path]] = {}
    for file in (file for file in files if file.startswith("masks/")):
        _, method, name = file.split("/")
        paths.setdefault(method, {})[name.removesuffix(".nii.gz")] = folder / file
    return {method: stored_volumes(by_case, grids, "bool") for method, by_case in paths.items()}


def stored_arrays(path: Path) -> dict[str, Any]:
    """An array with no axes comes back as the plain value that was saved."""
    with np.load(path) as stored:
        return {key: array if array.ndim else array.item() for key, array in stored.items()}


def stored_scores(path: Path, cases: Iterable[str]) -> pd.DataFrame:
    rows = pd.read_csv(path, dtype={"case": str}, keep_default_na=False)
    return rows.assign(case=rows["case"].map({spreadsheet_safe(name): name for name in cases}))
