"""Dice, surface distances and volume difference, in mm on the masks' own grid."""

from dataclasses import dataclass

import edt
import numpy as np
from surface_distance import lookup_tables

from prostseg_utils.data.volume import Volume, bounding_box
from prostseg_utils.errors import InputError


@dataclass(frozen=True)
class Scores:
    """One prediction against its reference. The last three are Dice on thirds of the reference's slices."""

    dsc: float
    hd95_mm: float
    hd_mm: float
    assd_mm: float
    arvd_percent: float
    dsc_base: float
    dsc_mid: float
    dsc_apex: float


def dice(predicted: np.ndarray, reference: np.ndarray) -> float:
    """From 0 to 1. Two empty masks agree, so they score 1."""
    total = np.count_nonzero(predicted) + np.count_nonzero(reference)
    return float(2 * np.count_nonzero(predicted & reference) / total) if total else 1.0


def score(predicted: Volume, reference: Volume) -> Scores:
    """Score two masks on one grid.

    If just one is empty, every distance is the scan's diagonal: the worst possible, yet finite, so
    that the failure counts in a mean. aRVD is then 100%.
    """
    grids = predicted.grid, reference.grid
    if grids[0].shape != grids[1].shape or not np.allclose(grids[0].spacing_mm, grids[1].spacing_mm, rtol=1e-3):
        raise InputError(f"The prediction has {grids[0]}, the reference {grids[1]}. Use `to_scan_grid` first.")
    ours, truth = predicted.as_axial().voxels, reference.as_axial().voxels
    spacing_mm = reference.as_axial().grid.spacing_mm
    if not truth.any() and not ours.any():
        return Scores(1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0)
    if not truth.any() or not ours.any():
        diagonal_mm = float(np.linalg.norm(spacing_mm * truth.shape))
        return Scores(0.0, diagonal_mm, diagonal_mm, diagonal_mm, 100.0, 0.0, 0.0, 0.0)
    box = bounding_box(ours | truth)
    ours, truth = ours[box], truth[box]
    apex, mid, base = (dice(ours[third], truth[third]) for third in _thirds(truth))
    return Scores(
        dice(ours, truth),
        *_surface_distances_mm(ours, truth, spacing_mm),
        arvd_percent=float(100 * abs(np.count_nonzero(ours) / np.count_nonzero(truth) - 1)),
        dsc_base=base,
        dsc_mid=mid,
        dsc_apex=apex,
    )


def _thirds(truth: np.ndarray) -> list[slice]:
    # The outer thirds run on to the scan's ends, so that slices added past the gland count against them.
    first, last = np.flatnonzero(truth.any(axis=(1, 2)))[[0, -1]]
    outer = round((last - first + 1) / 3)
    return [slice(0, first + outer), slice(first + outer, last + 1 - outer), slice(last + 1 - outer, None)]


def _surface_distances_mm(a: np.ndarray, b: np.ndarray, spacing_mm: np.ndarray) -> tuple[float, float, float]:
    """HD95, HD and ASSD as `surface-distance` defines them, with a faster distance transform."""
    area_table_mm2 = lookup_tables.create_table_neighbour_code_to_surface_area(spacing_mm)
    codes = _corner_codes(a), _corner_codes(b)
    surfaces = [(code != 0) & (code != 255) for code in codes]
    distances_mm = [_distances_mm(source, target, spacing_mm) for source, target in (surfaces, surfaces[::-1])]
    areas_mm2 = [area_table_mm2[code[surface]] for code, surface in zip(codes, surfaces, strict=True)]
    hd95_mm = max(
        np.percentile(d, 95, weights=w, method="inverted_cdf") for d, w in zip(distances_mm, areas_mm2, strict=True)
    )
    pooled_mm = np.concatenate(distances_mm)
    return float(hd95_mm), float(pooled_mm.max()), float(np.average(pooled_mm, weights=np.concatenate(areas_mm2)))


def _distances_mm(source: np.ndarray, target: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """From each source voxel to the nearest target voxel. Only those need the step from slice to slice."""
    slices, pixels = np.divmod(np.flatnonzero(source), source[0].size)
    nearest_mm2 = np.full(len(pixels), np.inf, np.float32)
    for index in np.flatnonzero(target.any(axis=(1, 2))):
        within_mm2 = edt.edtsq(~target[index], anisotropy=spacing_mm[1:], black_border=False).ravel()
        across_mm2 = np.square((np.arange(len(source)) - index) * spacing_mm[0], dtype=np.float32)
        np.minimum(nearest_mm2, within_mm2[pixels] + across_mm2[slices], out=nearest_mm2)
    return np.sqrt(nearest_mm2, dtype=float)


def _corner_codes(mask: np.ndarray) -> np.ndarray:
    """For each voxel corner, a byte saying which of its 8 voxels are inside."""
    codes = np.pad(mask, 1).astype(np.uint8)
    codes = codes[:, :, :-1] * 2 + codes[:, :, 1:]
    codes = codes[:, :-1] * 4 + codes[:, 1:]
    return codes[:-1] * 16 + codes[1:]
