"""Nyúl–Udupa standardisation with the thesis's valley landmark (§3.3.2), and z-scoring."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, signal

from prostseg_utils.data.volume import Volume


@dataclass(frozen=True)
class Histogram:
    """A scan's histogram between its two percentile landmarks, and the valley if it has one."""

    low: float
    high: float
    valley: float | None
    intensities: np.ndarray
    counts: np.ndarray
    smoothed: np.ndarray


@dataclass(frozen=True)
class StandardScale:
    """Where the three landmarks go. `valley` is None if no training scan had one."""

    low: float
    high: float
    valley: float | None
    valley_tolerance: float

    def trusts(self, histogram: Histogram) -> bool:
        """Whether the scan has a valley near the usual place; one far off divides other tissues."""
        if histogram.valley is None or self.valley is None:
            return False
        mapped = np.interp(histogram.valley, (histogram.low, histogram.high), (self.low, self.high))
        return bool(abs(mapped - self.valley) <= self.valley_tolerance * (self.high - self.low))


def measure_histogram(
    image: Volume,
    percentiles: tuple[float, float],
    valley_percentiles: tuple[float, float],
    bins: int,
    smoothing_window: int,
    smoothing_order: int,
) -> Histogram:
    """Find the landmarks. The valley is where a steady fall turns into a steady rise."""
    low, high, first, last = np.percentile(image.voxels, [*percentiles, *valley_percentiles])
    counts, edges = np.histogram(image.voxels, bins, (low, high))
    intensities = (edges[:-1] + edges[1:]) / 2
    smoothed = signal.savgol_filter(counts.astype(float), smoothing_window, smoothing_order)
    order = max(1, round(bins / 40))
    slope = ndimage.median_filter(np.diff(smoothed), size=order)
    reach = 2 * order
    valleys = [
        i
        for i in range(reach, len(slope) - reach)
        if first < intensities[i] < last
        and (slope[i - reach : i] <= 0).all()
        and (slope[i + 1 : i + reach + 1] >= 0).all()
        and smoothed[i - reach] > smoothed[i] < smoothed[i + reach]
    ]
    valley = float(intensities[min(valleys, key=lambda i: smoothed[i])]) if valleys else None
    return Histogram(float(low), float(high), valley, intensities, counts, smoothed)


def learn_scale(
    training: list[Histogram], standard_range: tuple[float, float], valley_tolerance: float
) -> StandardScale:
    """The standard valley is the median of the training valleys, each mapped linearly."""
    valleys = [np.interp(h.valley, (h.low, h.high), standard_range) for h in training if h.valley is not None]
    return StandardScale(*standard_range, float(np.median(valleys)) if valleys else None, valley_tolerance)


def standardise(image: Volume, histogram: Histogram, scale: StandardScale) -> Volume:
    """Map the scan with two lines that meet at the valley and run on past both ends.

    A scan with no trusted valley is taken to have it at the standard place, which leaves one line.
    """
    voxels = image.voxels.astype(np.float32)
    if histogram.valley is None or scale.valley is None or not scale.trusts(histogram):
        gain = (scale.high - scale.low) / (histogram.high - histogram.low)
        return image.with_voxels(scale.low + (voxels - histogram.low) * gain)
    below = np.float32((scale.valley - scale.low) / (histogram.valley - histogram.low))
    above = np.float32((scale.high - scale.valley) / (histogram.high - histogram.valley))
    offset = voxels - histogram.valley
    return image.with_voxels(scale.valley + offset * np.where(offset < 0, below, above))


def z_score(image: Volume) -> Volume:
    voxels = image.voxels.astype(np.float32)
    return image.with_voxels((voxels - voxels.mean()) / voxels.std())


def network_input(standardised: Volume, standard_range: tuple[float, float]) -> np.ndarray:
    """Add a channel axis, and move the standard scale to −1 … 3: a pelvis then has about mean 0 and spread 1."""
    low, high = standard_range
    return ((standardised.voxels - low) * (4 / (high - low)) - 1)[..., None]
