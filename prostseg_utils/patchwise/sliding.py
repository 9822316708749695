"""Scanning a volume with overlapping patches, and summing their predictions (paper §2)."""

from collections.abc import Callable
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


def probability_map(
    image: np.ndarray,
    predict: Callable[[np.ndarray], np.ndarray],
    patch: tuple[int, ...],
    stride: tuple[int, ...],
    overlap: str = "sum",
) -> np.ndarray:
    """Predict every patch and put the predictions back.

    `overlap` "sum" is the paper's: the sum divided by its maximum, so that voxels which few patches
    cover stay low. "mean" divides each voxel by the number of patches that cover it.
    """
    total, coverage = np.zeros((2, *image.shape), np.float32)
    places = windows(image.shape, patch, stride)
    for first in range(0, len(places), 32):
        group = places[first : first + 32]
        for place, prediction in zip(group, predict(np.stack([image[p] for p in group])[..., None]), strict=True):
            total[place] += prediction
            coverage[place] += 1
    return total / np.maximum(total.max() if overlap == "sum" else coverage, np.finfo(np.float32).tiny)
