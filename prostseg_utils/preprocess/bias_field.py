"""N4 bias-field correction inside the thesis's mask (§3.3.1)."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from skimage.filters import threshold_otsu

from prostseg_utils.data.io import to_itk
from prostseg_utils.data.resample import to_scan_grid, to_working_grid
from prostseg_utils.data.volume import Volume
from prostseg_utils.preprocess.masks import close, largest_component


def _from_zero(image: Volume) -> Volume:
    """N4 works on logarithms, so a scan that someone has already z-scored is shifted to start at 0."""
    lowest = float(image.voxels.min())
    return image.with_voxels(image.voxels.astype(np.float32) - lowest) if lowest < 0 else image


def shrink(image: Volume, spacing_mm: float) -> Volume:
    """The whole scan on voxels of about `spacing_mm`: a bias field is too smooth to need more."""
    extent_mm = (image.grid.spacing_mm * image.grid.shape)[image.grid.axial_order]
    counts = np.maximum(np.round(extent_mm / spacing_mm), 4)
    return to_working_grid(_from_zero(image), image.grid.working(tuple(extent_mm / counts)))


def body_mask(image: Volume, sigma_fraction: float, closing_radius_mm: float) -> Volume:
    """Blur by a fraction of the volume's size, threshold with Otsu, close, keep the largest part."""
    blurred = ndimage.gaussian_filter(image.voxels, sigma_fraction * np.array(image.grid.shape))
    bright = blurred > threshold_otsu(blurred.ravel())
    return image.with_voxels(largest_component(close(bright, closing_radius_mm, image.grid.spacing_mm)))


def fit_bias_field(image: Volume, mask: Volume, iterations: tuple[int, ...]) -> Volume:
    """The smooth factor that N4 finds in `image`, with one entry of `iterations` per B-spline level."""
    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.SetMaximumNumberOfIterations(list(iterations))
    n4.SetNumberOfWorkUnits(1)  # sums then run in one order, whatever the machine
    itk_image = to_itk(image)
    n4.Execute(itk_image, to_itk(mask.with_voxels(mask.voxels & (image.voxels > 0))))
    log_field = sitk.GetArrayFromImage(n4.GetLogBiasFieldAsImage(itk_image))
    return image.with_voxels(np.exp(log_field - log_field[mask.voxels].mean()))


def remove_bias_field(image: Volume, field: Volume) -> Volume:
    """Divide the full-size scan by a field fitted on `shrink(image)`."""
    return image.with_voxels((_from_zero(image).voxels / to_scan_grid(field, image.grid).voxels).astype(np.float32))
