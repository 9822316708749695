"""Corresponding landmarks: where the same rays leave each gland (thesis §3.5.1)."""

import numpy as np
import trimesh
from trimesh.ray.ray_pyembree import RayMeshIntersector

from prostseg_utils.data.volume import Volume
from prostseg_utils.shape.directions import ray_directions
from prostseg_utils.shape.fits import fit_ellipsoid, key_points
from prostseg_utils.shape.surface import alpha_shape, surface_points, thin_out

FEWEST_SURFACE_POINTS = 50


def outermost_hits(mesh: trimesh.Trimesh, origins_mm: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """For each origin and direction, the ray's farthest point on the mesh: (origins, directions, 3).

    A ray that hits nothing gives NaN.
    """
    starts, heading = (a.reshape(-1, 3) for a in np.broadcast_arrays(origins_mm[:, None], directions[None]))
    hits = np.full(starts.shape, np.nan)
    if len(mesh.faces):
        # The last hit going out is the first hit coming back, and Embree finds a first hit in one pass.
        far_mm = 2 * np.linalg.norm(np.ptp(np.vstack([mesh.vertices, origins_mm]), axis=0))
        found, rays, _ = RayMeshIntersector(mesh).intersects_location(
            starts + far_mm * heading, -heading, multiple_hits=False
        )
        ahead = ((found - starts[rays]) * heading[rays]).sum(axis=1) > 0
        hits[rays[ahead]] = found[ahead]
    return hits.reshape(len(origins_mm), len(directions), 3)


def cast_rays(
    mask: Volume, spacing_mm: float, alpha_radius_mm: float, mesh_points: int, ray_components: tuple[int, ...]
) -> np.ndarray:
    """One point per key point and direction, NaN where the ray misses or the mask is all but empty."""
    directions = ray_directions(ray_components)
    points_mm = surface_points(mask, spacing_mm) if mask.voxels.any() else np.empty((0, 3))
    if len(points_mm) < FEWEST_SURFACE_POINTS:
        return np.full((4 * len(directions), 3), np.nan)
    mesh = alpha_shape(thin_out(points_mm, mesh_points), alpha_radius_mm)
    return outermost_hits(mesh, key_points(fit_ellipsoid(points_mm)), directions).reshape(-1, 3)


def consistent_rays(training_hits: np.ndarray) -> np.ndarray:
    """The thesis's mismatch check: which rays hit every one of the (shapes, rays, 3) training shapes."""
    return np.isfinite(training_hits).all(axis=(0, 2))
