"""From a mask to surface points, and from points to a triangle mesh."""

import numpy as np
import trimesh
from scipy import ndimage
from scipy.spatial import Delaunay

from prostseg_utils.data.resample import to_working_grid
from prostseg_utils.data.volume import Grid, Volume


def isotropic_grid(scan: Grid, points_mm: np.ndarray, spacing_mm: float, margin_mm: float) -> Grid:
    """A fine grid that holds just the points and a margin."""
    low, high = points_mm.min(axis=0), points_mm.max(axis=0)
    shape = np.ceil((high - low + 2 * margin_mm) / spacing_mm).astype(int)[::-1]
    return scan.working((spacing_mm,) * 3, tuple(shape.tolist()), (low + high) / 2)


def surface_points(mask: Volume, spacing_mm: float) -> np.ndarray:
    """The voxels that an erosion removes from the mask, once it is upsampled to isotropic voxels."""
    voxels_mm = mask.grid.indices_to_frame(np.argwhere(mask.voxels))
    grid = isotropic_grid(mask.grid, voxels_mm, spacing_mm, mask.grid.spacing_mm.max())
    fine = to_working_grid(mask, grid).voxels
    shell = fine & ~ndimage.minimum_filter(fine, 3, mode="constant")
    return mask.grid.indices_to_frame(mask.grid.to_indices(grid.to_patient_mm(np.argwhere(shell))))


def thin_out(points_mm: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of the points, the same ones every time."""
    return np.random.default_rng(0).permutation(points_mm)[:count]


def alpha_shape(points_mm: np.ndarray, radius_mm: float) -> trimesh.Trimesh:
    """The outside of those Delaunay tetrahedra whose circumscribed sphere is under `radius_mm`.

    A large radius gives the convex hull. One below the gland's own radius leaves a hollow shell,
    which may have holes. The faces' winding is arbitrary.
    """
    # Points on a lattice are cospherical, which leaves the triangulation undefined.
    points = points_mm + np.random.default_rng(0).normal(0, 1e-2, points_mm.shape)
    tetrahedra = Delaunay(points)
    a, b, c = np.moveaxis(points[tetrahedra.simplices[:, 1:]] - points[tetrahedra.simplices[:, :1]], 1, 0)
    to_centre = sum((u * u).sum(1)[:, None] * np.cross(v, w) for u, v, w in ((a, b, c), (b, c, a), (c, a, b)))
    kept = np.linalg.norm(to_centre, axis=1) < radius_mm * np.abs(2 * (a * np.cross(b, c)).sum(1))
    # Neighbour i lies opposite vertex i; the index -1, for none, lands on the appended False.
    owner, opposite = np.nonzero(kept[:, None] & ~np.append(kept, False)[tetrahedra.neighbors])
    faces = tetrahedra.simplices[owner[:, None], (opposite[:, None] + (1, 2, 3)) % 4]
    return trimesh.Trimesh(points, faces, process=False)
