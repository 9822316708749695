"""The point distribution model: a mean shape and its modes of variation (thesis §3.5.2)."""

from dataclasses import dataclass

import numpy as np

from prostseg_utils.shape.alignment import Pose, find_pose


@dataclass(frozen=True)
class ShapeModel:
    """`modes` holds one flattened unit vector a row; `mean_centre_mm` is where glands usually lie."""

    mean_mm: np.ndarray
    modes: np.ndarray
    variances_mm2: np.ndarray
    total_variance_mm2: float
    mean_centre_mm: np.ndarray
    alignment: str

    def shape(self, weights_mm: np.ndarray) -> np.ndarray:
        return self.mean_mm + (weights_mm @ self.modes).reshape(-1, 3)

    def project(self, points_mm: np.ndarray) -> tuple[Pose, np.ndarray]:
        """The points' pose, and their weight b on each mode."""
        pose = find_pose(points_mm, self.mean_mm, self.alignment)
        return pose, self.modes @ (pose.align(points_mm) - self.mean_mm).ravel()

    def constrain(self, points_mm: np.ndarray, limit_sd: float) -> np.ndarray:
        """The nearest model shape whose every weight is within ± `limit_sd` √λ, in the points' pose."""
        pose, weights_mm = self.project(points_mm)
        limit_mm = limit_sd * np.sqrt(self.variances_mm2)
        shape_mm = self.shape(np.clip(weights_mm, -limit_mm, limit_mm))
        if self.alignment == "similarity":  # the modes add a little size, which would grow with every call
            shape_mm *= np.linalg.norm(self.mean_mm) / np.linalg.norm(shape_mm)
        return pose.restore(shape_mm)

    def complete(self, hits_mm: np.ndarray, limit_sd: float) -> np.ndarray:
        """Fill in the landmarks whose rays missed. With no hits, give the mean shape at the mean position."""
        missing = np.isnan(hits_mm)
        if missing.all():
            return self.mean_mm + self.mean_centre_mm
        points_mm = np.where(missing, self.mean_mm + np.nanmean(hits_mm - self.mean_mm, axis=0), hits_mm)
        for _ in range(10 if missing.any() else 0):
            points_mm = np.where(missing, self.constrain(points_mm, limit_sd), hits_mm)
        return points_mm


def fit_shape_model(shapes_mm: np.ndarray, variance_kept: float, alignment: str) -> ShapeModel:
    """Align (shapes, landmarks, 3) to the first, and keep the modes that explain `variance_kept`."""
    reference_mm = shapes_mm[0] - shapes_mm[0].mean(axis=0)
    aligned = np.stack([find_pose(shape, reference_mm, alignment).align(shape) for shape in shapes_mm])
    mean_mm = aligned.mean(axis=0)
    _, singular_values, modes = np.linalg.svd((aligned - mean_mm).reshape(len(aligned), -1), full_matrices=False)
    variances = singular_values**2 / (len(aligned) - 1)
    count = min(int(np.searchsorted(np.cumsum(variances), variance_kept * variances.sum())) + 1, len(aligned) - 1)
    centre_mm = shapes_mm.mean(axis=(0, 1))
    return ShapeModel(mean_mm, modes[:count], variances[:count], float(variances.sum()), centre_mm, alignment)
