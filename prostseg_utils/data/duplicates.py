"""Finding one scan under two names, even where a copy was resized or rescaled. A cropped copy is not found."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from prostseg_utils.data.volume import Volume

THUMBNAIL = (8, 32, 32)
LEAST_CORRELATION = 0.95


def twins(first: Mapping[str, np.ndarray], second: Mapping[str, np.ndarray]) -> dict[str, str]:
    """For each thumbnail of `second` that is also in `first`, its name there."""
    names, known = list(first), np.stack(list(first.values()))
    correlations = {name: known @ picture for name, picture in second.items()}
    return {name: names[row.argmax()] for name, row in correlations.items() if row.max() > LEAST_CORRELATION}


def twins_within(thumbnails: Mapping[str, np.ndarray]) -> list[tuple[str, str]]:
    """Every pair of names that hold the same scan."""
    names, stacked = list(thumbnails), np.array(list(thumbnails.values()), ndmin=2)
    return [(names[a], names[b]) for a, b in np.argwhere(np.triu(stacked @ stacked.T, 1) > LEAST_CORRELATION)]


def thumbnail(image: Volume) -> np.ndarray:
    """The scan's coarse detail as a unit vector. Its shading is taken out, since patients of one coil share that."""
    small = image.as_axial().voxels.astype(np.float32)
    for axis, count in enumerate(THUMBNAIL):
        edges = np.linspace(0, small.shape[axis], count + 1)[:, None]
        starts = np.arange(small.shape[axis])
        overlap = np.clip(np.minimum(edges[1:], starts + 1) - np.maximum(edges[:-1], starts), 0, None)
        small = np.moveaxis(np.tensordot(overlap.astype(np.float32), small, (1, axis)), 0, axis)
    detail = (small - ndimage.gaussian_filter(small, 2)).ravel()
    return detail / np.linalg.norm(detail)
