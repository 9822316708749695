"""The two ways in which the network looks at a scan. Training and prediction share them."""

from dataclasses import dataclass

import numpy as np

SIZE_MULTIPLE_PX = 32
USUAL_SLICE_MM = 3.0
KEPT_SLICES_MM = (2.0, 4.5)


@dataclass(frozen=True)
class Views:
    """A wide view has pixels of `wide_mm`. A close one fits the gland and `margin_mm` each side into `size_px`."""

    wide_mm: float
    size_px: int
    margin_mm: float

    def close_mm(self, extent_mm: np.ndarray) -> float:
        """The pixel size for a gland of this (slice, row, column) extent."""
        return float(max(extent_mm[1:]) + 2 * self.margin_mm) / self.size_px


def slice_spacing_mm(own_mm: float) -> float:
    """Labels are drawn slice by slice, so a scan keeps its slices unless they are unusually thin or thick."""
    return own_mm if KEPT_SLICES_MM[0] <= own_mm <= KEPT_SLICES_MM[1] else USUAL_SLICE_MM
