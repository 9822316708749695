"""The ASM's search: move to the best profile, correct outliers, keep the shape plausible (thesis §3.5.4)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from scipy.integrate import cumulative_trapezoid
from scipy.spatial import KDTree

from prostseg_utils.data.volume import Volume
from prostseg_utils.shape.appearance import AppearanceModel
from prostseg_utils.shape.profiles import ProfileSampler, outward_normals
from prostseg_utils.shape.shape_model import ShapeModel


@dataclass(frozen=True)
class Guide:
    """A network's probabilities as a second cost. Not in the thesis, whose search sees the image alone.

    Each mm past the network's sure boundary costs `weight_per_mm` mean profile costs. Where the
    network is unsure the cost is flat, and the image decides.
    """

    probability: Volume
    weight_per_mm: float

    def cost(self, points_mm: np.ndarray, normals: np.ndarray, sampler: ProfileSampler, steps: int) -> np.ndarray:
        offsets_mm = np.arange(-steps, steps + 1) * sampler.step_mm
        on_scan = sampler.grid.frame_to_indices(points_mm[:, None] + offsets_mm[:, None] * normals[:, None])
        indices = self.probability.grid.to_indices(sampler.grid.to_patient_mm(on_scan))
        inside = ndimage.map_coordinates(
            self.probability.voxels, np.moveaxis(indices, -1, 0), order=1, mode="grid-constant"
        )
        return self.weight_per_mm * cumulative_trapezoid(1 - 2 * inside, dx=sampler.step_mm, initial=0)


def move_to_best_profile(
    points_mm: np.ndarray,
    normals: np.ndarray,
    sampler: ProfileSampler,
    appearance: AppearanceModel,
    search_steps: int,
    guide: Guide | None = None,
) -> np.ndarray:
    """Slide each landmark along its normal, by up to `search_steps` samples, to its cheapest profile."""
    length = appearance.mean.shape[1]
    candidates = sliding_window_view(sampler(points_mm, normals, length // 2 + search_steps), length, axis=1)
    steps = np.arange(-search_steps, search_steps + 1)
    costs = appearance.cost(candidates)
    if guide:
        costs = costs / np.maximum(costs.mean(axis=1, keepdims=True), 1e-12)
        costs += guide.cost(points_mm, normals, sampler, search_steps)
    # Nearest first, so that a landmark in a featureless region stays where it is.
    order = np.argsort(np.abs(steps), kind="stable")
    best = steps[order][costs[:, order].argmin(axis=1)]
    return points_mm + (best * sampler.step_mm)[:, None] * normals


def correct_outliers(points_mm: np.ndarray, model: ShapeModel, factor: float, neighbours: int) -> np.ndarray:
    """Replace each landmark that is over `factor` mean residuals from the model by its neighbours' mean."""
    pose, weights_mm = model.project(points_mm)
    residuals_mm = np.linalg.norm(pose.align(points_mm) - model.shape(weights_mm), axis=1)
    outliers = residuals_mm > factor * residuals_mm.mean()
    inliers = points_mm[~outliers]
    ranks = np.arange(min(neighbours, len(inliers))) + 1
    corrected = points_mm.copy()
    corrected[outliers] = inliers[KDTree(inliers).query(points_mm[outliers], ranks)[1]].mean(axis=1)
    return corrected


def search(
    image: Volume,
    start_mm: np.ndarray,
    model: ShapeModel,
    appearances: Sequence[AppearanceModel],
    *,
    spacing_mm: float,
    iterations: int,
    search_steps: int,
    normal_neighbours: int,
    outlier_factor: float,
    outlier_neighbours: int,
    limit_sd: float,
    guide: Guide | None = None,
) -> np.ndarray:
    """Refine the landmarks for `iterations` at each appearance model's scale, coarsest first."""
    points_mm = start_mm
    for appearance in sorted(appearances, key=lambda a: a.scale):
        sampler = ProfileSampler(image, spacing_mm, appearance.scale)
        for _ in range(iterations):
            normals = outward_normals(points_mm, normal_neighbours)
            moved_mm = move_to_best_profile(points_mm, normals, sampler, appearance, search_steps, guide)
            points_mm = model.constrain(correct_outliers(moved_mm, model, outlier_factor, outlier_neighbours), limit_sd)
    return points_mm
