"""Scanning a volume with overlapping patches, and merging their predictions (paper §2)."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from prostseg_utils.data.volume import Grid

Window = tuple[slice, ...]


def scanning_grid(
    scan: Grid, spacing_mm: tuple[float, ...], patch: tuple[int, ...], stride: tuple[int, ...], crop: int
) -> Grid:
    """The smallest working grid that covers the scan and the centre crop with whole strides."""
    least = np.maximum(scan.working(spacing_mm).shape, np.maximum(patch, (1, crop, crop)))
    strides = np.ceil((least - np.array(patch)) / stride).astype(int)
    return scan.working(spacing_mm, tuple(int(n) for n in patch + strides * stride))


def windows(shape: tuple[int, ...], patch: tuple[int, ...], stride: tuple[int, ...]) -> list[Window]:
    spans = zip(shape, patch, stride, strict=True)
    return list(product(*([slice(i, i + size) for i in range(0, n - size + 1, step)] for n, size, step in spans)))


def probability_maps(
    image: np.ndarray,
    predict: Callable[[np.ndarray], np.ndarray],
    patch: tuple[int, ...],
    stride: tuple[int, ...],
    overlaps: Sequence[str],
) -> dict[str, np.ndarray]:
    """Predict every patch once, and put the predictions back in each of the ways named.

    "sum" is the paper's: the sum divided by its maximum, so that voxels which few patches cover stay low.
    "mean" divides each voxel by the number of patches that cover it. "gaussian" is a mean that trusts a
    patch most at its centre.
    """
    weights = {overlap: _gaussian(patch) if overlap == "gaussian" else np.float32(1) for overlap in overlaps}
    sums = {overlap: np.zeros((2, *image.shape), np.float32) for overlap in overlaps}
    places = windows(image.shape, patch, stride)
    for first in range(0, len(places), 32):
        group = places[first : first + 32]
        for place, prediction in zip(group, predict(np.stack([image[p] for p in group])[..., None]), strict=True):
            for overlap, (total, coverage) in sums.items():
                total[place] += weights[overlap] * prediction
                coverage[place] += weights[overlap]
    return {
        overlap: total / np.maximum(total.max() if overlap == "sum" else coverage, np.finfo(np.float32).tiny)
        for overlap, (total, coverage) in sums.items()
    }


def _gaussian(patch: tuple[int, ...]) -> np.ndarray:
    """Its standard deviation is an eighth of the patch, as in nnU-Net."""
    squares = (((axis - (n - 1) / 2) / (n / 8)) ** 2 for axis, n in zip(np.indices(patch), patch, strict=True))
    return np.exp(-sum(squares) / 2, dtype=np.float32)
