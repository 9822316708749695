"""`prostseg evaluate`: scoring masks that lie in files."""

import math
from pathlib import Path

import pandas as pd

from prostseg_utils.data.labels import placed, read_mask
from prostseg_utils.data.layouts import pair_masks
from prostseg_utils.errors import InputError
from prostseg_utils.metrics.scores import score


def evaluate(predicted: Path, reference: Path) -> pd.DataFrame:
    """A row a case. A table with cases left out would flatter, so any problem gives an error that lists them all."""
    rows, problems = [], []
    for case, paths in pair_masks(predicted, reference).items():
        try:
            masks = [read_mask(path) for path in paths]
            # 3D Slicer crops what it saves, and either of the two may be from there.
            grid = max((mask.grid for mask in reversed(masks)), key=lambda grid: math.prod(grid.shape))
            ours, theirs = (placed(mask, grid, path) for mask, path in zip(masks, paths, strict=True))
            rows.append({"case": case, **vars(score(ours, theirs))})
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError("\n  ".join(problems))
    return pd.DataFrame(rows)
