"""Signs that a mask is wrong, which need no label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from prostseg_utils.data.volume import Volume, bounding_box
from prostseg_utils.preprocess.local_contrast import no_signal_level
from prostseg_utils.segmenter.passes import Passes, pick_gland
from prostseg_utils.shape.directions import ray_directions
from prostseg_utils.shape.shape_model import ShapeModel, fit_shape_model

NO_GLAND = "no prostate found"
SMALLEST_GLAND_ML = 5
COARSEST_PIXEL_MM = 1.5
CUT_AREA_SHARE = 0.3
DARKEST_SURROUNDINGS = 1.2
LEAST_SLICE_CORRELATION = 0.3


@dataclass(frozen=True)
class Doubts:
    """Three measures that grow as a mask gets worse. The model's limits for them have the same form."""

    shape_mm: float
    mirror: float
    unsure: float

    def flags(self, limits: "Doubts") -> list[str]:
        wording = {"shape_mm": "unusual shape", "mirror": "mirrored passes disagree", "unsure": "unsure outline"}
        return [words for name, words in wording.items() if getattr(self, name) > getattr(limits, name)]


def measure_doubts(mask: Volume, passes: Passes, shapes: ShapeModel) -> Doubts:
    """For a mask that is not empty.

    `shape_mm` is its mean distance from the nearest model shape, at the model's size. `mirror` is 1 − Dice
    between the two close passes. `unsure` is the share of its volume that the network expects to have wrong.
    """
    landmarks_mm = radial_landmarks(mask)
    errors_mm = np.linalg.norm(landmarks_mm - shapes.constrain(landmarks_mm, 3), axis=1)
    plain, mirrored = pick_gland(passes.close).voxels, pick_gland(passes.mirrored).voxels
    mean = passes.mean.voxels
    return Doubts(
        shape_mm=float(errors_mm.mean() / shapes.project(landmarks_mm)[0].scale),
        mirror=float((plain ^ mirrored).sum() / max(plain.sum() + mirrored.sum(), 1)),
        unsure=float(np.minimum(mean, 1 - mean).sum() / mean.sum()),
    )


def fit_usual_shapes(labels: Sequence[Volume]) -> ShapeModel:
    """A small shape model that leaves size out: a large gland is no fault."""
    return fit_shape_model(np.stack([radial_landmarks(label) for label in labels]), 0.9, "similarity")


def radial_landmarks(mask: Volume) -> np.ndarray:
    """Landmarks without a mesh: 98 rays from the centroid, each as long as its path inside the mask."""
    box = bounding_box(mask.voxels)
    inside, first = mask.voxels[box], np.array([side.start for side in box])
    centre_mm = mask.grid.indices_to_frame(np.argwhere(inside).mean(axis=0) + first)
    directions = ray_directions((1, 2))
    radii_mm, step_mm = np.linspace(0, np.linalg.norm(inside.shape * mask.grid.spacing_mm), 300, retstep=True)
    indices = mask.grid.frame_to_indices(centre_mm + directions[:, None] * (radii_mm[:, None] + step_mm / 2)) - first
    along = ndimage.map_coordinates(inside, np.moveaxis(indices, -1, 0), np.float32, order=1, mode="grid-constant")
    return centre_mm + directions * np.maximum(along.sum(axis=1, keepdims=True), 1) * step_mm


def scan_flags(image: Volume, mask: Volume) -> list[str]:
    """What the scan and the mask alone give away, whichever method made it."""
    image, mask = image.as_axial(), mask.as_axial()
    found = mask.volume_ml >= SMALLEST_GLAND_ML
    checks = {
        NO_GLAND: not found,
        "pixels too coarse for an axial T2": image.grid.spacing_mm[1:].max() > COARSEST_PIXEL_MM,
        "image looks like noise": found and slice_correlation(image.voxels) < LEAST_SLICE_CORRELATION,
        "contrast unlike T2": found and surroundings_ratio(image, mask) < DARKEST_SURROUNDINGS,
        "cut by the field of view": found and _cut_share(mask.voxels) > CUT_AREA_SHARE,
    }
    return [words for words, raised in checks.items() if raised]


def slice_correlation(voxels: np.ndarray) -> float:
    """How much neighbouring slices resemble each other: near 1 for anatomy, and 0 for noise."""
    sample = voxels[:, ::4, ::4].astype(float)
    sample -= sample.mean()
    return float(np.vdot(sample[1:], sample[:-1]) / max(np.vdot(sample, sample), np.finfo(float).tiny))


def surroundings_ratio(image: Volume, mask: Volume) -> float:
    """The bright tissue around an axial mask, over the gland's median. Fat is bright in T2, and dark in an ADC map."""
    slices, *sides = bounding_box(mask.voxels)
    third = (slices.stop - slices.start) // 3  # above the middle third lies the bladder, which is bright in both
    reach = np.ceil(20 / mask.grid.spacing_mm[1:]).astype(int)
    box = (
        slice(slices.start + third, slices.stop - third),
        *(slice(max(side.start - n, 0), side.stop + n) for side, n in zip(sides, reach, strict=True)),
    )
    voxels, gland = image.voxels[box].astype(np.float32) - no_signal_level(image.voxels), mask.voxels[box]
    if gland.all() or not gland.any():
        return 0.0
    return float(np.percentile(voxels[~gland], 90) / max(np.median(voxels[gland]), np.finfo(np.float32).tiny))


def _cut_share(mask: np.ndarray) -> float:
    """The largest cross-section on a face of the scan, over the largest one parallel to it."""
    areas = (mask.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1)))
    return float(max(area[[0, -1]].max() / area.max() for area in areas))
