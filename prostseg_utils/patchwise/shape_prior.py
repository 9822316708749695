"""The size-binned shape prior (paper §2.3)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from prostseg_utils.preprocess.masks import largest_component


@dataclass(frozen=True)
class ShapePrior:
    """One centred heat map per size bin; bin i holds sizes from `edges_px[i - 1]` up to `edges_px[i]`."""

    heat_maps: np.ndarray
    edges_px: np.ndarray
    counts: np.ndarray

    def place(self, coarse_mask: np.ndarray) -> np.ndarray:
        """For each slice, the heat map for the coarse mask's size, at its centre. Empty slices get 0."""
        placed = np.zeros(coarse_mask.shape, np.float32)
        filled = np.flatnonzero(self.counts)
        for index in np.flatnonzero(coarse_mask.any(axis=(1, 2))):
            offset_px, size_px = _offset_and_size(coarse_mask[index])
            nearest = filled[np.abs(filled - np.digitize(size_px, self.edges_px)).argmin()]
            placed[index] = ndimage.shift(self.heat_maps[nearest], offset_px, order=1)
        return placed


def build_prior(labels: Sequence[np.ndarray], edges_px: np.ndarray) -> ShapePrior:
    """Centre each labelled slice, and average the slices of each size."""
    sums = np.zeros((len(edges_px) + 1, *labels[0].shape[1:]), np.float32)
    counts = np.zeros(len(sums), int)
    for label in (label for stack in labels for label in stack if label.any()):
        offset_px, size_px = _offset_and_size(label)
        size_bin = np.digitize(size_px, edges_px)
        sums[size_bin] += ndimage.shift(label.astype(np.float32), -offset_px, order=1)
        counts[size_bin] += 1
    return ShapePrior(sums / np.maximum(counts, 1).astype(np.float32)[:, None, None], edges_px, counts)


def _offset_and_size(mask: np.ndarray) -> tuple[np.ndarray, int]:
    """The largest part's bounding box: its centre from the slice's centre, and its longer side."""
    pixels = np.argwhere(largest_component(mask))
    first, last = pixels.min(axis=0), pixels.max(axis=0)
    return (first + last - np.array(mask.shape) + 1) / 2, int((last - first).max()) + 1
