"""Synthetic T2-like scans of a pelvis, for the demo and the tests."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from prostseg_utils.data.volume import Grid, Volume

FIELD_MM = (78, 136, 136)


def make_phantom(seed: int, index: int) -> tuple[Volume, Volume]:
    """One image and its gland mask. Size, shape, spacing, tilt, contrast, bias and noise all vary."""
    return make_biased_phantom(seed, index)[:2]


def make_biased_phantom(seed: int, index: int) -> tuple[Volume, Volume, np.ndarray]:
    """The same, and the bias field that it was given."""
    rng = np.random.default_rng([seed, index])
    grid = _random_grid(rng)
    points = grid.indices_to_frame(np.moveaxis(np.indices(grid.shape), 0, -1)).astype(np.float32)
    # One smooth displacement bends every organ, so that none is a plain ellipsoid.
    points += np.stack([_smooth_noise(rng, grid, 22) * mm for mm in (2.2, 2.2, 1.5)], axis=-1)
    points -= rng.uniform(-5, 5, 3)
    tissue, gland = _paint_pelvis(rng, grid, points)

    tissue = ndimage.gaussian_filter(tissue * (1 + 0.1 * _smooth_noise(rng, grid, 4)), (0.35, 0.7, 0.7))
    coil_distance_mm = np.linalg.norm(points - (0, 55, 0), axis=-1)
    bias = np.exp(0.12 * _smooth_noise(rng, grid, 70) - rng.uniform(0, 0.7) * coil_distance_mm / 70)
    real, imaginary = rng.normal(0, rng.uniform(0.02, 0.045), (2, *grid.shape))
    magnitude = np.hypot(tissue * bias / bias.mean() + real, imaginary)  # Rician noise
    return Volume((magnitude * rng.uniform(400, 1500)).astype(np.uint16), grid), Volume(gland, grid), bias


def _random_grid(rng: np.random.Generator) -> Grid:
    in_plane_mm = rng.uniform(0.9, 1.3)
    spacing_mm = np.array([rng.uniform(2.8, 4), in_plane_mm, in_plane_mm])
    shape = tuple(int(n) for n in np.round(np.array(FIELD_MM) / spacing_mm))
    tilt = Rotation.from_euler("xyz", rng.uniform(-1, 1, 3) * (15, 3, 3), degrees=True).as_matrix()
    return Grid(shape, spacing_mm, rng.uniform(-90, -40, 3), tilt[:, ::-1])


def _smooth_noise(rng: np.random.Generator, grid: Grid, scale_mm: float) -> np.ndarray:
    """Noise of about unit size that changes over `scale_mm`."""
    noise = rng.normal(size=np.ceil(grid.spacing_mm * grid.shape / scale_mm).astype(int) + 1)
    for axis, count in enumerate(grid.shape):
        knots = noise.shape[axis]
        weights = ndimage.zoom(np.eye(knots), (count / knots, 1), order=3, mode="nearest")
        noise = np.moveaxis(np.tensordot(weights, noise, (1, axis)), 0, axis)
    return noise.astype(np.float32)


def _paint_pelvis(rng: np.random.Generator, grid: Grid, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, y, z = np.moveaxis(points, -1, 0)
    wide, deep, long = np.array([23, 17, 20]) * rng.uniform(0.8, 1.25) * rng.uniform(0.88, 1.12, 3)

    def inside(
        centre_mm: tuple[float | np.ndarray, ...], radii_mm: tuple[float, ...], across: np.ndarray = x
    ) -> np.ndarray:
        terms = (((u - c) / r) ** 2 for u, c, r in zip((across, y, z), centre_mm, radii_mm, strict=True))
        return np.asarray(sum(terms)) < 1

    tapered = x / np.clip(1 + rng.uniform(0.1, 0.3) * z / long + 0.12 * y / deep, 0.4, None)
    gland = inside((0, 0, 0), (wide, deep, long), tapered)
    transition = inside((0, -0.25 * deep, 2), (0.72 * wide, 0.7 * deep, 0.9 * long), tapered) & gland
    rectum_mm, bladder_z_mm = rng.uniform(9, 15), long + rng.uniform(10, 15)
    lesion_mm = (rng.choice([-0.6, 0.6]) * wide, 0.55 * deep, rng.uniform(-6, 6))
    funnel_mm = np.maximum(0.8 * wide + 0.5 * (z + long), 12)
    layers = [
        (inside((0, 0, 0), (72, 66, 400)), rng.uniform(0.6, 0.8)),  # fat
        (inside((wide + 22, 4, 0), (11, 36, 200), np.abs(x)), 0.2),  # obturator muscles
        (inside((funnel_mm, 8, -long - 6), (5, deep + 14, 22), np.abs(x)), 0.27),  # levator muscles
        (inside((0, 0, -long - 6), (7, 7, 16)), 0.35),  # urethra and sphincter
        (inside((12, -deep - 22, -8), (13, 8, 22), np.abs(x)), 0.45),  # pubic bones
        (inside((0, -10, bladder_z_mm), (33, 29, 21)), 0.28),  # bladder wall
        (inside((0, -10, bladder_z_mm), (29, 25, 17)), 1.0),  # urine
        (inside((12, deep - 2, long + 2), (11, 6, 9), np.abs(x)), 0.72),  # seminal vesicles
        (inside((0, deep + rectum_mm + 1, 0), (rectum_mm + 3, rectum_mm, 300)), 0.27),  # rectal wall
        (inside((0, deep + rectum_mm + 1, 0), (rectum_mm, rectum_mm - 3, 300)), rng.uniform(0.03, 0.5)),
        (inside((0, 0, 0), (wide + 1.3, deep + 1.3, long), tapered), 0.33),  # capsule
        (gland, rng.uniform(0.55, 0.8)),  # peripheral zone
        (transition, rng.uniform(0.36, 0.5) * (1 + 0.2 * _smooth_noise(rng, grid, 6))),
        (inside(lesion_mm, (6, 5, 7)) & gland, rng.uniform(0.3, 0.6)),
    ]
    tissue = np.zeros(grid.shape, np.float32)
    for region, brightness in layers:
        tissue = np.where(region, brightness, tissue)
    return tissue, gland
