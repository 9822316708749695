"""A closed surface that follows the mask, and the way back from its landmarks. Not in the thesis, which asks for it."""

import numpy as np
import trimesh
from scipy.spatial import ConvexHull
from skimage.measure import marching_cubes

from prostseg_utils.data.resample import to_scan_grid
from prostseg_utils.data.volume import Grid, Volume, bounding_box
from prostseg_utils.shape.directions import ray_directions
from prostseg_utils.shape.fits import fit_ellipsoid, key_points
from prostseg_utils.shape.rays import FEWEST_SURFACE_POINTS, outermost_hits


def closed_surface(field: Volume) -> trimesh.Trimesh:
    """Marching cubes at 0.5 through a mask or a probability map, with its faces wound outwards."""
    box = bounding_box(field.voxels > 0)
    indices, faces, *_ = marching_cubes(np.pad(field.voxels[box].astype(np.float32), 1), 0.5, allow_degenerate=False)
    mesh = trimesh.Trimesh(
        field.grid.indices_to_frame(indices + [side.start - 1 for side in box]), faces, process=False
    )
    if mesh.volume < 0:
        mesh.invert()
    return mesh


def closed_landmarks(mask: Volume, ray_components: tuple[int, ...]) -> np.ndarray:
    """The thesis's rays against the closed surface; all NaN if the mask is all but empty.

    A ray can miss only if its key point lies outside the gland. Its landmark is then the key point.
    """
    directions = ray_directions(ray_components)
    if np.count_nonzero(mask.voxels) < FEWEST_SURFACE_POINTS:
        return np.full((4 * len(directions), 3), np.nan)
    mesh = closed_surface(mask)
    # Thick slices crowd the vertices onto the flat top and bottom, so the fit samples by area.
    origins_mm = key_points(fit_ellipsoid(trimesh.sample.sample_surface(mesh, 5000, seed=0)[0]))
    hits_mm = outermost_hits(mesh, origins_mm, directions)
    return np.where(np.isnan(hits_mm), origins_mm[:, None], hits_mm).reshape(-1, 3)


def ray_meshes(landmarks_mm: np.ndarray, ray_components: tuple[int, ...]) -> list[trimesh.Trimesh]:
    """One closed mesh a key point. Neighbouring rays are joined, so every gland has the same triangles."""
    faces = ConvexHull(ray_directions(ray_components)).simplices
    return [trimesh.Trimesh(points_mm, faces, process=False) for points_mm in landmarks_mm.reshape(4, -1, 3)]


def vote(landmarks_mm: np.ndarray, scan: Grid, ray_components: tuple[int, ...]) -> Volume:
    """The voxels inside at least two of the four ray meshes."""
    axial = Volume(np.empty(scan.shape, bool), scan).as_axial().grid
    z_mm, y_mm, x_mm = ((np.arange(n) - (n - 1) / 2) * mm for n, mm in zip(axial.shape, axial.spacing_mm, strict=True))
    # Each column is filled from its first hit to its last. Front to back keeps the dent that the rectum makes.
    far_mm = np.abs(landmarks_mm[:, 1]).max() + 1
    fronts_mm = np.stack(np.broadcast_arrays(x_mm, -far_mm, z_mm[:, None]), axis=-1).reshape(-1, 3)
    backwards = np.array([[0, 1, 0]])
    votes = np.zeros(axial.shape, np.uint8)
    for mesh in ray_meshes(landmarks_mm, ray_components):
        last_mm = outermost_hits(mesh, fronts_mm, backwards)[..., 1].reshape(len(z_mm), 1, -1)
        first_mm = outermost_hits(mesh, fronts_mm * (1, -1, 1), -backwards)[..., 1].reshape(last_mm.shape)
        votes += (first_mm <= y_mm[:, None]) & (y_mm[:, None] <= last_mm)
    return to_scan_grid(Volume(votes >= 2, axial), scan)
