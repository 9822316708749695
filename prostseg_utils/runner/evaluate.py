"""`prostseg evaluate`: scoring masks that lie in files."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from prostseg_utils.data.labels import placed, read_mask
from prostseg_utils.data.layouts import pair_masks
from prostseg_utils.data.limits import MOST_VOXELS
from prostseg_utils.data.volume import Grid
from prostseg_utils.errors import InputError
from prostseg_utils.metrics.scores import score


def evaluate(predicted: Path, reference: Path) -> pd.DataFrame:
    """A row a case. A table with cases left out would flatter, so any problem gives an error that lists them all."""
    rows, problems = [], []
    for case, paths in pair_masks(predicted, reference).items():
        try:
            masks = [read_mask(path) for path in paths]
            # 3D Slicer crops what it saves, and either mask may be from there.
            cropped = any(path.name.lower().endswith(".seg.nrrd") for path in paths)
            cropped |= sorted(masks[0].grid.shape) != sorted(masks[1].grid.shape)
            grid = _covering(masks[1].grid, masks[0].grid) if cropped else masks[1].grid
            ours, theirs = (placed(mask, grid, path) for mask, path in zip(masks, paths, strict=True))
            rows.append({"case": case, **vars(score(ours, theirs))})
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError("\n  ".join(problems))
    return pd.DataFrame(rows)


def _covering(grid: Grid, other: Grid) -> Grid:
    """`grid`, grown to hold the other."""
    corners = np.vstack([grid.corners, grid.to_indices(other.to_patient_mm(other.corners)).round()])
    shape = tuple(int(span) + 1 for span in np.ptp(corners, axis=0))
    if math.prod(shape) > MOST_VOXELS:
        return grid
    return replace(grid, shape=shape, origin_mm=grid.to_patient_mm(corners.min(axis=0)))
