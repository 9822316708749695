"""Sphere and ellipsoid fits, and the four key points that rays start from (thesis §3.5.1)."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Ellipsoid:
    """Its axes are the scan frame's, so that `radii_mm` reads left–right, front–back, head–foot."""

    centre_mm: np.ndarray
    radii_mm: np.ndarray

    def rms_error_mm(self, points_mm: np.ndarray) -> float:
        """How far the points lie from the surface, measured towards the centre."""
        offsets_mm = points_mm - self.centre_mm
        errors_mm = np.linalg.norm(offsets_mm, axis=1) * (1 - 1 / np.linalg.norm(offsets_mm / self.radii_mm, axis=1))
        return float(np.sqrt(np.mean(errors_mm**2)))


def fit_sphere(points_mm: np.ndarray) -> Ellipsoid:
    """Least squares on |p|² = 2 c·p + k, which is linear in the centre c."""
    terms = np.column_stack([2 * points_mm, np.ones(len(points_mm))])
    solution = np.linalg.lstsq(terms, (points_mm**2).sum(axis=1))[0]
    return Ellipsoid(solution[:3], np.full(3, np.sqrt(solution[3] + solution[:3] @ solution[:3])))


def fit_ellipsoid(points_mm: np.ndarray) -> Ellipsoid:
    """Least squares on Σ aᵢpᵢ² + bᵢpᵢ = 1. If that is no ellipsoid, the one in the points' bounding box."""
    mean_mm = points_mm.mean(axis=0)
    centred = points_mm - mean_mm
    a, b = np.linalg.lstsq(np.hstack([centred**2, centred]), np.ones(len(centred)))[0].reshape(2, 3)
    if (a <= 0).any():
        return Ellipsoid((points_mm.min(axis=0) + points_mm.max(axis=0)) / 2, np.ptp(points_mm, axis=0) / 2)
    return Ellipsoid(mean_mm - b / (2 * a), np.sqrt((1 + (b**2 / (4 * a)).sum()) / a))


def key_points(ellipsoid: Ellipsoid) -> np.ndarray:
    """Two points half the focal distance to the right and left, two half the short radius in front and behind."""
    short_mm, long_mm = np.sort(ellipsoid.radii_mm[:2])
    across_mm, along_mm = np.sqrt(long_mm**2 - short_mm**2) / 2, short_mm / 2
    return ellipsoid.centre_mm + np.array([[-across_mm, 0, 0], [across_mm, 0, 0], [0, -along_mm, 0], [0, along_mm, 0]])
