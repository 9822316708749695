"""Training samples: runs of neighbouring slices, distorted as other patients and scanners would."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from prostseg_utils.data.volume import Volume, anti_alias_sigma, bounding_box
from prostseg_utils.nets.batches import Batch, Epoch, random_matrix
from prostseg_utils.preprocess.local_contrast import SURROUNDINGS_PX, blur, local_contrast
from prostseg_utils.segmenter.views import Views


@dataclass(frozen=True)
class Distortions:
    """How far a sample may differ from its scan; 0 turns one off. `params/paper.yml` explains each."""

    rotation_deg: float
    zoom: float
    tilt_deg: float
    elastic_mm: float
    shading: float
    coil: float
    contrast: float
    blur_px: float
    noise: float


def random_stacks(
    images: Sequence[Volume],
    labels: Sequence[Volume],
    views: Views,
    distortions: Distortions,
    slices: int,
    steps: int,
    wide_fraction: float,
) -> Epoch:
    """`steps` batches, each of `slices` neighbouring slices of one axial scan."""
    boxes = [np.array([(side.start, side.stop - 1) for side in bounding_box(label.voxels)]) for label in labels]

    def epoch(rng: np.random.Generator) -> Iterator[Batch]:
        for case in np.resize(rng.permutation(len(images)), steps).tolist():
            image, wide = images[case], rng.random() < wide_fraction
            extent_mm = (np.ptp(boxes[case], axis=1) + 1) * image.grid.spacing_mm
            pixel_mm = views.wide_mm if wide else views.close_mm(extent_mm)
            indices = _place(image, boxes[case], (slices, views.size_px), pixel_mm, distortions, wide, rng)
            picture = _sample(image, indices, pixel_mm)
            label = ndimage.map_coordinates(labels[case].voxels.view(np.uint8), indices, np.float32, order=1)
            yield local_contrast(_rescan(picture, label, distortions, rng)), label[..., None]

    return epoch


def _place(
    image: Volume,
    box: np.ndarray,
    size: tuple[int, int],
    pixel_mm: float,
    d: Distortions,
    wide: bool,
    rng: np.random.Generator,
) -> np.ndarray:
    """The scan's indices at each voxel of the sample: (3, slices, rows, columns)."""
    spacing_mm, shape = image.grid.spacing_mm, np.array(image.grid.shape)
    centre, extent = box.mean(axis=1), np.ptp(box, axis=1) + 1
    slices, size_px = size
    centre[1:] += rng.normal(0, 0.2 if wide else 0.04, 2) * size_px * pixel_mm / spacing_mm[1:]
    # Base and apex are the hard parts, so a close sample is centred on them as often as on the middle.
    middle = rng.uniform(0, shape[0]) if wide else centre[0] + rng.uniform(-0.5, 0.5) * extent[0]
    first = np.clip(round(middle - slices / 2), 0, max(shape[0] - slices, 0))
    heights = first + np.arange(slices)

    offsets_px = np.indices((size_px, size_px)) - (size_px - 1) / 2
    matrix = random_matrix(rng, d.rotation_deg, d.zoom, flip=True) * (1 + d.zoom / 2) ** rng.uniform(-1, 1, 2)
    bends_mm = np.stack([_smooth_field((slices, *offsets_px.shape[1:]), (3, 5, 5), rng) for _ in range(2)])
    in_plane_mm = np.tensordot(matrix * pixel_mm, offsets_px, 1)[:, None] + d.elastic_mm * bends_mm
    along_mm = np.broadcast_to(((heights - heights.mean()) * spacing_mm[0])[:, None, None], in_plane_mm.shape[1:])
    # Cutting across the slices blurs them, so most samples keep the scan's own.
    if d.tilt_deg and rng.random() < 0.3:
        tilt = random_matrix(rng, d.tilt_deg, 0, flip=False) * ((1 + d.zoom) ** rng.uniform(-1, 1), 1)
        along_mm, in_plane_mm[0] = np.tensordot(tilt, np.stack([along_mm, in_plane_mm[0]]), 1)
    centre[0] = heights.mean()
    indices = centre[:, None, None, None] + np.stack([along_mm, *in_plane_mm]) / spacing_mm[:, None, None, None]
    indices[0] = np.clip(indices[0], 0, shape[0] - 1)
    return indices


def _sample(image: Volume, indices: np.ndarray, pixel_mm: float) -> np.ndarray:
    """Blurred against aliasing, as `to_working_grid` does for prediction."""
    first, last = int(indices[0].min()), int(np.ceil(indices[0].max()))
    sigma_px = anti_alias_sigma(image.grid.spacing_mm[1:], np.full(2, pixel_mm))
    slab = blur(image.voxels[first : last + 1], (0, *sigma_px))
    return ndimage.map_coordinates(slab, [indices[0] - first, *indices[1:]], np.float32, order=1)


def _rescan(picture: np.ndarray, label: np.ndarray, d: Distortions, rng: np.random.Generator) -> np.ndarray:
    """The same anatomy with another coil, contrast, resolution and noise."""
    picture = picture / (picture.mean() + np.finfo(np.float32).tiny)
    if rng.random() < 0.7:
        # A power, and a random but rising curve on top of it.
        knots = np.array([0, 0.4, 0.8, 1.2, 1.7, 2.5, 1000])
        curve = np.append(0, np.cumsum(np.diff(knots) * np.exp(rng.normal(0, d.contrast, len(knots) - 1))))
        picture = np.interp(picture, knots, curve).astype(np.float32) ** np.float32(
            np.exp(rng.normal(0, d.contrast / 2))
        )
    if rng.random() < 0.3:
        picture = blur(picture, (0, *(rng.uniform(0, d.blur_px),) * 2))
    if rng.random() < 0.4:
        grain = blur(rng.standard_normal(picture.shape, np.float32), (0, *(rng.uniform(0.2, 1),) * 2))
        level = blur(picture, (2, SURROUNDINGS_PX, SURROUNDINGS_PX)) * rng.uniform(0, d.noise)
        picture = np.abs(picture + level * grain / grain.std())
    gain = np.exp(d.shading * _smooth_field(picture.shape, (2, 4, 4), rng))
    if rng.random() < 0.25 and label.any():
        # An endorectal coil lies just behind the gland, and its glare falls off with distance.
        rows, columns = np.nonzero(label.any(axis=0))
        size_px = picture.shape[1]
        coil_px = np.array([rows.max() + rng.uniform(0.02, 0.1) * size_px, columns.mean()])
        distances = np.linalg.norm(np.indices(picture.shape[1:]) - coil_px[:, None, None], axis=0) / size_px
        gain *= 1 + rng.uniform(0, d.coil) / (1 + (distances / rng.uniform(0.08, 0.2)) ** 2)
    return (picture * gain).astype(np.float32)


def _smooth_field(shape: tuple[int, ...], knots: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Noise of unit spread, which changes about `knots` times along each axis."""
    bumps = [
        np.exp(-2 * np.subtract.outer(np.linspace(0, k - 1, n), np.arange(k)) ** 2)
        for n, k in zip(shape, knots, strict=True)
    ]
    across, down, along = (weights / np.linalg.norm(weights, axis=1, keepdims=True) for weights in bumps)
    return np.tensordot(across, down @ rng.normal(size=knots) @ along.T, 1)
