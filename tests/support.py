"""Shapes with known answers, and ways to start the product."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from prostseg_utils.data.io import write_volume
from prostseg_utils.data.volume import Grid, Volume

ROOT = Path(__file__).parents[1]


def tilted_grid(shape=(20, 64, 72), spacing_mm=(3.0, 0.9, 0.8), degrees=(14, -5, 7)):
    axes = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()[:, ::-1]
    return Grid(shape, np.array(spacing_mm), np.array([-31.0, 12.5, 80.0]), axes)


def frame_points(grid):
    return grid.indices_to_frame(np.moveaxis(np.indices(grid.shape), 0, -1))


def ellipsoid(grid, radii_mm=(21, 15, 18), centre_mm=(0, 0, 0)):
    return Volume((((frame_points(grid) - centre_mm) / radii_mm) ** 2).sum(axis=-1) < 1, grid)


def write_cohort(folder, scans):
    for name, (image, label) in scans.items():
        write_volume(image, folder / "images" / f"{name}.mha")
        write_volume(label, folder / "labels" / f"{name}.mha")
    return folder


def runall(*arguments, cwd):
    command = [sys.executable, ROOT / "runall.py", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
