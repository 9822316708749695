"""The two crossings that every method makes: scan → working grid, and back."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from prostseg_utils.data.io import to_itk
from prostseg_utils.data.volume import Grid, Volume, anti_alias_sigma


def to_working_grid(scan: Volume, working: Grid) -> Volume:
    """Resample an image or a mask onto a grid made by `scan.grid.working`; outside the scan is 0.

    Images are blurred where the new voxels are larger, against aliasing.
    """
    if scan.voxels.dtype == bool:
        return _interpolate(scan, working).above(0.5)
    axial = scan.as_axial()
    sigma_voxels = anti_alias_sigma(axial.grid.spacing_mm, working.spacing_mm)
    return _interpolate(axial.with_voxels(_blurred(axial.voxels, sigma_voxels)), working)


def working_voxels(scan: Volume, working: Grid) -> np.ndarray:
    """`to_working_grid` as a plain array, for a network."""
    return to_working_grid(scan, working).voxels


def to_scan_grid(prediction: Volume, scan: Grid) -> Volume:
    """Bring a probability map or a mask back to the scan's grid; outside the prediction is 0."""
    back = _interpolate(prediction, scan)
    return back.above(0.5) if prediction.voxels.dtype == bool else back


def to_scan_mask(probability: Volume, scan: Grid, threshold: float) -> Volume:
    """Thresholding comes last, so that the mask has the scan's resolution."""
    return to_scan_grid(probability, scan).above(threshold)


def _blurred(voxels: np.ndarray, sigma_voxels: np.ndarray) -> np.ndarray:
    blurred = voxels.astype(np.float32)
    if sigma_voxels[0] > 0:
        # A row at a time stays in the CPU's cache, where striding across whole slices does not.
        for rows in blurred.swapaxes(0, 1):
            rows[:] = ndimage.gaussian_filter(rows.copy(), (sigma_voxels[0], 0), truncate=3)
    return np.asarray(ndimage.gaussian_filter(blurred, (0, *sigma_voxels[1:]), truncate=3, output=blurred))


def _interpolate(volume: Volume, grid: Grid) -> Volume:
    target = to_itk(Volume(np.zeros(grid.shape, np.uint8), grid))
    image = sitk.Resample(to_itk(volume), target, sitk.Transform(), sitk.sitkLinear, 0.0, sitk.sitkFloat32)
    return Volume(sitk.GetArrayFromImage(image), grid)
