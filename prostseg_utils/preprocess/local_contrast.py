"""Intensity as a ratio to its surroundings, which removes the scanner's unit and most of the coil's shading."""

from functools import lru_cache

import numpy as np

SURROUNDINGS_PX = 24


def blur(slices: np.ndarray, sigma_voxels: tuple[float, ...]) -> np.ndarray:
    """A Gaussian blur that ignores what lies past the edges. As matrix products, a wide one costs no more."""
    across, down, along = (_gaussian_matrix(n, sigma) for n, sigma in zip(slices.shape, sigma_voxels, strict=True))
    return np.tensordot(across, down @ slices @ along.T, 1)


def no_signal_level(voxels: np.ndarray) -> float:
    """The intensity of air: the lowest, unless that is a negative outlier or a padding value."""
    lowest, sample = float(voxels.min()), voxels[:, ::3, ::3]
    if lowest >= 0 or not (sample > lowest).any():
        return lowest
    low, high = np.percentile(sample[sample > lowest], [0.1, 99])
    return lowest if low - lowest < 0.05 * (high - low) else float(low)


def local_contrast(slices: np.ndarray) -> np.ndarray:
    """The network's input, with a channel axis, from intensities that start at 0. A pelvis has about spread 1."""
    surroundings = blur(slices, (2, SURROUNDINGS_PX, SURROUNDINGS_PX))
    # The floor keeps air dark, and the root tames the glare beside an endorectal coil.
    ratio = slices / (surroundings + 0.05 * surroundings.mean() + np.finfo(np.float32).tiny)
    return (4 * (np.sqrt(ratio) - 0.95))[..., None]


@lru_cache(maxsize=16)
def _gaussian_matrix(size: int, sigma: float) -> np.ndarray:
    distances = np.subtract.outer(np.arange(size), np.arange(size)) / max(sigma, 1e-3)
    # Far weights would be subnormal numbers, with which a CPU computes very slowly.
    weights = np.where(np.abs(distances) < 5, np.exp(-0.5 * distances**2), 0).astype(np.float32)
    return weights / weights.sum(axis=1, keepdims=True)
