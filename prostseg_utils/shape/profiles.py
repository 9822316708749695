"""Normals of a point cloud, and the image's grey levels along them (thesis §3.5.3)."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from prostseg_utils.data.volume import Volume


def outward_normals(points_mm: np.ndarray, neighbours: int) -> np.ndarray:
    """Each point's normal is the direction in which its neighbours spread least."""
    _, nearest = KDTree(points_mm, leafsize=24, balanced_tree=False).query(points_mm, min(neighbours, len(points_mm)))
    patches = points_mm.take(nearest, axis=0)
    patches -= np.einsum("pni->pi", patches)[:, None] / nearest.shape[1]
    normals = np.linalg.eigh(patches.mT @ patches).eigenvectors[:, :, 0]
    inward = (normals * (points_mm - points_mm.mean(axis=0))).sum(axis=1) < 0
    return np.where(inward[:, None], -normals, normals)


class ProfileSampler:
    """Reads one scan along normals, by cubic interpolation, every `spacing_mm / scale`.

    A blur and a longer step stand in for resizing the whole volume to `scale`.
    """

    def __init__(self, image: Volume, spacing_mm: float, scale: float) -> None:
        self.grid = image.grid
        self.step_mm = spacing_mm / scale
        sigma_voxels = (self.step_mm - spacing_mm) / 2 / image.grid.spacing_mm
        blurred = ndimage.gaussian_filter(image.voxels.astype(np.float32), sigma_voxels)
        self.coefficients = ndimage.spline_filter(blurred, output=np.float32, mode="mirror")

    def __call__(self, points_mm: np.ndarray, normals: np.ndarray, half_length: int) -> np.ndarray:
        """Grey levels from inside to outside: (points, 2 × half_length + 1)."""
        offsets_mm = np.arange(-half_length, half_length + 1) * self.step_mm
        middles = self.grid.frame_to_indices(points_mm)
        per_mm = self.grid.frame_to_indices(points_mm + normals) - middles
        indices = middles.T[..., None] + per_mm.T[..., None] * offsets_mm
        # Past the scan's edge the last voxel continues: a mirror image would show a second boundary.
        inside = np.clip(indices, 0, np.array(self.grid.shape)[:, None, None] - 1)
        return ndimage.map_coordinates(self.coefficients, inside, mode="mirror", prefilter=False)


def profile_features(grey: np.ndarray, kind: str) -> np.ndarray:
    """The profiles themselves ("grey"), or their "derivative" scaled to an absolute sum of 1."""
    if kind == "grey":
        return grey
    derivative = np.gradient(grey, axis=-1)
    return derivative / np.maximum(np.einsum("...i->...", np.abs(derivative))[..., None], 1e-6)
