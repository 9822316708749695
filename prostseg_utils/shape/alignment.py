"""Removing position and rotation from corresponding points (thesis §3.5.2), and size if asked."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation


@dataclass(frozen=True)
class Pose:
    centre_mm: np.ndarray
    rotation: np.ndarray
    scale: float = 1.0

    def align(self, points_mm: np.ndarray) -> np.ndarray:
        return (points_mm - self.centre_mm) @ self.rotation.T / self.scale

    def restore(self, aligned_mm: np.ndarray) -> np.ndarray:
        return self.scale * aligned_mm @ self.rotation + self.centre_mm


def find_pose(points_mm: np.ndarray, reference_mm: np.ndarray, method: str) -> Pose:
    """The pose that lays the points on the centred reference.

    "angles" is the thesis's: the mean difference of polar angles in x–y, then in y–z.
    "procrustes" is the least-squares rotation. "similarity" is that, and also gives the points the reference's size.
    """
    centre_mm = points_mm.mean(axis=0)
    centred = points_mm - centre_mm
    if method != "angles":
        scale = np.linalg.norm(centred) / np.linalg.norm(reference_mm) if method == "similarity" else 1
        return Pose(centre_mm, Rotation.align_vectors(reference_mm, centred)[0].as_matrix(), float(scale))
    about_z = Rotation.from_euler("z", _mean_turn(centred[:, :2], reference_mm[:, :2]))
    about_x = Rotation.from_euler("x", _mean_turn(about_z.apply(centred)[:, 1:], reference_mm[:, 1:]))
    return Pose(centre_mm, (about_x * about_z).as_matrix())


def _mean_turn(points: np.ndarray, reference: np.ndarray) -> float:
    # Dividing as complex numbers wraps each difference into ±π, which subtracting angles does not.
    return float(np.angle((reference @ (1, 1j)) * (points @ (1, -1j))).mean())
