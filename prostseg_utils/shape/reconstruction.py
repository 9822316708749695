"""From landmarks back to a mask (thesis §3.5.5)."""

import numpy as np
import trimesh
from PIL import Image, ImageDraw
from scipy import ndimage

from prostseg_utils.data.resample import to_scan_grid
from prostseg_utils.data.volume import Grid, Volume
from prostseg_utils.preprocess.masks import close
from prostseg_utils.shape.rays import outermost_hits
from prostseg_utils.shape.surface import alpha_shape, isotropic_grid


def slice_contours(mesh: trimesh.Trimesh, heights_mm: np.ndarray, ray_count: int) -> np.ndarray:
    """The outermost hits of a flat fan of rays from the gland's axis: (heights, rays, 3), NaN for a miss."""
    angles = np.linspace(0, 2 * np.pi, ray_count, endpoint=False)
    fan = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(ray_count)])
    origins_mm = np.column_stack([np.tile(mesh.vertices.mean(axis=0)[:2], (len(heights_mm), 1)), heights_mm])
    return outermost_hits(mesh, origins_mm, fan)


def fill_contours(contours_px: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Fill each slice's (column, row) polygon, leaving out its NaN points."""
    # Pillow rounds corners and draws the outline too; drawing finer keeps that from adding a rim.
    fineness = 5
    filled = np.zeros(shape, bool)
    for index, contour in enumerate(contours_px):
        corners = contour[np.isfinite(contour[:, 0])]
        if len(corners) >= 3:
            canvas = Image.new("L", (shape[2] * fineness, shape[1] * fineness))
            ImageDraw.Draw(canvas).polygon(((corners + 0.5) * fineness).ravel().tolist(), fill=1)
            filled[index] = np.asarray(canvas)[fineness // 2 :: fineness, fineness // 2 :: fineness]
    return filled


def reconstruct(
    landmarks_mm: np.ndarray,
    scan: Grid,
    spacing_mm: float,
    alpha_radius_mm: float,
    rays_per_slice: int,
    closing_radius_mm: float,
) -> Volume:
    """Alpha shape → slice contours → filling → closing → the scan's grid."""
    grid = isotropic_grid(scan, landmarks_mm, spacing_mm, margin_mm=2 * spacing_mm)
    first_voxel_mm = scan.indices_to_frame(scan.to_indices(grid.origin_mm))
    heights_mm = first_voxel_mm[2] + spacing_mm * np.arange(grid.shape[0])
    contours_mm = slice_contours(alpha_shape(landmarks_mm, alpha_radius_mm), heights_mm, rays_per_slice)
    filled = fill_contours((contours_mm - first_voxel_mm)[..., :2] / spacing_mm, grid.shape)
    closed = ndimage.binary_fill_holes(close(filled, closing_radius_mm, grid.spacing_mm))
    return to_scan_grid(Volume(closed, grid), scan)
