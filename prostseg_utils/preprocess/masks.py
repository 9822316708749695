"""Binary morphology, and the clean-up that every thesis method's mask gets."""

import numpy as np
from scipy import ndimage

from prostseg_utils.data.volume import Volume, bounding_box


def largest_component(mask: np.ndarray) -> np.ndarray:
    components, count = ndimage.label(mask)
    if count <= 1:
        return mask
    return components == 1 + np.bincount(components[mask])[1:].argmax()


def close(mask: np.ndarray, radius_mm: float, spacing_mm: np.ndarray) -> np.ndarray:
    """Dilate, then erode, with a ball. The array's border erodes nothing."""
    reach = np.floor(radius_mm / spacing_mm + 1e-6).astype(int)
    offsets_mm = np.moveaxis(np.indices(2 * reach + 1), 0, -1) * spacing_mm - reach * spacing_mm
    ball = np.linalg.norm(offsets_mm, axis=-1) <= radius_mm + 1e-6
    padded = np.pad(mask, np.stack([reach, reach], axis=1))
    closed = ~_dilate(~_dilate(padded, ball), ball)
    return closed[tuple(slice(r, r + n) for r, n in zip(reach, mask.shape, strict=True))]


def _dilate(mask: np.ndarray, ball: np.ndarray) -> np.ndarray:
    # OR-ing shifted views is several times faster than ndimage's voxel-by-voxel loop.
    padded = np.pad(mask, [(n // 2, n // 2) for n in ball.shape])
    dilated = np.zeros_like(mask)
    for window in np.argwhere(ball):
        dilated |= padded[tuple(slice(i, i + n) for i, n in zip(window, mask.shape, strict=True))]
    return dilated


def clean_up(mask: Volume) -> Volume:
    """Keep the largest component and fill its holes."""
    if not mask.voxels.any():
        return mask
    box = bounding_box(mask.voxels)
    cleaned = np.zeros_like(mask.voxels)
    cleaned[box] = ndimage.binary_fill_holes(largest_component(mask.voxels[box]))
    return mask.with_voxels(cleaned)
