"""Finding the gland in a wide view, then outlining it in a close one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from prostseg_utils.data.resample import to_working_grid
from prostseg_utils.data.volume import Grid, Volume, bounding_box
from prostseg_utils.preprocess.local_contrast import local_contrast, no_signal_level
from prostseg_utils.segmenter.views import SIZE_MULTIPLE_PX, Views, slice_spacing_mm

# (slices, rows, columns, 1) → probabilities (slices, rows, columns)
Network = Callable[[np.ndarray], np.ndarray]
SPARE_SLICES = 4
MOST_VOXELS_AT_ONCE = 1_000_000  # bounds the memory on a wide field of view


def prepare(image: Volume) -> Volume:
    """The scan as an axial array of floats from 0 up, on slices of a usual thickness."""
    axial = image.as_axial()
    voxels = np.maximum(axial.voxels.astype(np.float32) - no_signal_level(axial.voxels), 0)
    return on_usual_slices(axial.with_voxels(voxels / (voxels.max() or 1)))


def on_usual_slices(volume: Volume) -> Volume:
    axial = volume.as_axial()
    own_mm, *pixel_mm = axial.grid.spacing_mm
    usual_mm = slice_spacing_mm(own_mm)
    return axial if usual_mm == own_mm else to_working_grid(axial, axial.grid.working((usual_mm, *pixel_mm)))


def wide_grid(scan: Grid, views: Views) -> Grid:
    """The whole of a prepared scan, on coarse pixels."""
    spacing_mm = (scan.spacing_mm[0], views.wide_mm, views.wide_mm)
    multiples = np.ceil(np.array(scan.working(spacing_mm).shape[1:]) / SIZE_MULTIPLE_PX).astype(int)
    return scan.working(spacing_mm, (scan.shape[0], *(multiples * SIZE_MULTIPLE_PX).tolist()))


def close_grid(scan: Grid, gland: Volume, views: Views) -> Grid:
    """A box around a first mask of the gland, on the prepared scan's own slices."""
    corners = np.array([(side.start, side.stop - 1) for side in bounding_box(gland.voxels)]).T
    pixel_mm = views.close_mm((corners[1] - corners[0] + 1) * gland.grid.spacing_mm)
    corners = scan.to_indices(gland.grid.to_patient_mm(corners))
    corners[:, 0] = np.clip(corners[:, 0].round() + np.array([-SPARE_SLICES, SPARE_SLICES]), 0, scan.shape[0] - 1)
    shape = (int(corners[1, 0] - corners[0, 0]) + 1, views.size_px, views.size_px)
    return scan.working((scan.spacing_mm[0], pixel_mm, pixel_mm), shape, scan.indices_to_frame(corners.mean(axis=0)))


def pick_gland(probability: Volume) -> Volume:
    """Of the pieces above 0.5, the one with the most sure voxels: a bladder can be larger, but is doubted."""
    gland = probability.above(0.5)
    if gland.voxels.any():
        box = bounding_box(gland.voxels)
        inside, pieces = gland.voxels[box], ndimage.label(gland.voxels[box])[0]
        sureness = np.bincount(pieces[inside], (2 * probability.voxels[box][inside].astype(float) - 1) ** 8)
        inside &= pieces == sureness.argmax()
    return gland


@dataclass(frozen=True)
class Passes:
    """The network's probabilities. If the wide view shows no gland, the close passes are copies of it."""

    wide: Volume
    close: Volume
    mirrored: Volume

    @property
    def mean(self) -> Volume:
        return self.close.with_voxels((self.close.voxels + self.mirrored.voxels) / 2)


def look(scan: Volume, network: Network, views: Views) -> Passes:
    """Run the network on a prepared scan: once wide, then twice close, the second time mirrored."""
    grid = wide_grid(scan.grid, views)
    inputs = local_contrast(to_working_grid(scan, grid).voxels)
    parts = np.array_split(inputs, min(-(-inputs.size // MOST_VOXELS_AT_ONCE), len(inputs)))
    wide = Volume(np.concatenate([network(part) for part in parts]), grid)
    gland = pick_gland(wide)
    if not gland.voxels.any():
        return Passes(wide, wide, wide)
    grid = close_grid(scan.grid, gland, views)
    inputs = local_contrast(to_working_grid(scan, grid).voxels)
    mirrored = network(np.ascontiguousarray(inputs[:, :, ::-1]))[:, :, ::-1]
    return Passes(wide, Volume(network(inputs), grid), Volume(mirrored, grid))
