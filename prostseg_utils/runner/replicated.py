"""Applying a run's replicated methods to a new scan, with the steps of notebooks 01–07. This imports Keras."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from prostseg_utils.data.resample import to_scan_grid, to_working_grid
from prostseg_utils.data.volume import Volume
from prostseg_utils.nets import saving, training
from prostseg_utils.patchwise.refine import refiner_input, uncrop
from prostseg_utils.patchwise.shape_prior import ShapePrior
from prostseg_utils.patchwise.sliding import probability_maps, scanning_grid
from prostseg_utils.preprocess.bias_field import body_mask, fit_bias_field, remove_bias_field, shrink
from prostseg_utils.preprocess.intensity import StandardScale, measure_histogram, network_input, standardise, z_score
from prostseg_utils.preprocess.masks import clean_up
from prostseg_utils.runner import schema
from prostseg_utils.runner.results import stored_arrays
from prostseg_utils.segmenter.quality import SMALLEST_GLAND_ML, scan_flags
from prostseg_utils.segmenter.result import Segmentation
from prostseg_utils.shape.appearance import AppearanceModel
from prostseg_utils.shape.rays import cast_rays
from prostseg_utils.shape.reconstruction import reconstruct
from prostseg_utils.shape.search import search
from prostseg_utils.shape.shape_model import ShapeModel


def replicated_method(models: Path, parameters: Mapping[str, Any], method: str) -> Callable[[Volume], Segmentation]:
    """`models` is a run's `models/`. The paper's methods use its first fold's networks."""
    fitted = _Fitted(models, parameters)

    def apply(image: Volume) -> Segmentation:
        if image.voxels.min() == image.voxels.max():  # a blank has no histogram to standardise
            mask, probability = image.above(np.inf), image.with_voxels(np.zeros(image.grid.shape, np.float32))
        elif method.startswith("method"):
            probability = fitted.refined_patches(image, method)
            mask = probability.above(0.5)
        else:
            standardised = fitted.preprocess(image)
            probability, threshold = (fitted.cnn2d if method == "cnn2d" else fitted.cnn3d)(standardised)
            mask = clean_up(probability.above(threshold))
            # From a speck the ASM would start at the mean shape, and invent a gland.
            if method == "cnn3d_asm" and mask.volume_ml >= SMALLEST_GLAND_ML:
                mask = fitted.asm(standardised, mask)
        return Segmentation(mask, probability, scan_flags(image, mask))

    return apply


def cnn3d_probability(
    network: Any, standardised: Volume, p: schema.Cnn3d, standard_range: tuple[float, float]
) -> Volume:
    """The 3D U-Net's probabilities, on its own grid."""
    grid = standardised.grid.working(p.spacing_mm, p.shape)
    inputs = network_input(to_working_grid(standardised, grid), standard_range)
    return Volume(training.predict(network, inputs[None], batch_size=1)[0], grid)


class _Fitted:
    def __init__(self, models: Path, parameters: Mapping[str, Any]) -> None:
        self.models, self.parameters = models, parameters
        self.network = cache(lambda name: saving.from_bytes((models / f"{name}.keras").read_bytes()))

    def section(self, name: str) -> Any:
        annotation: Any = schema.Parameters.model_fields[name].annotation
        return annotation.model_validate(self.parameters[name])

    def arrays(self, name: str) -> dict[str, Any]:
        return stored_arrays(self.models / f"{name}.npz")

    def preprocess(self, image: Volume) -> Volume:
        p, scale = self.section("preprocessing"), self.arrays("intensity_scale")
        small = shrink(image, p.n4_spacing_mm)
        field = fit_bias_field(
            small, body_mask(small, p.mask_sigma_fraction, p.mask_closing_radius_mm), p.n4_iterations
        )
        corrected = remove_bias_field(image, field)
        scale["valley"] = None if np.isnan(scale["valley"]) else scale["valley"]
        return standardise(corrected, measure_histogram(corrected, **dict(p.histogram)), StandardScale(**scale))

    def cnn3d(self, image: Volume) -> tuple[Volume, float]:
        p, standard_range = self.section("cnn3d"), self.section("preprocessing").standard_range
        return to_scan_grid(cnn3d_probability(self.network("cnn3d"), image, p, standard_range), image.grid), p.threshold

    def cnn2d(self, image: Volume) -> tuple[Volume, float]:
        p = self.section("cnn2d")
        grid = image.grid.on_own_slices(p.spacing_mm, p.size_px)
        inputs = network_input(to_working_grid(image, grid), self.section("preprocessing").standard_range)
        return to_scan_grid(Volume(training.predict(self.network("cnn2d"), inputs, 8), grid), image.grid), p.threshold

    def asm(self, image: Volume, mask: Volume) -> Volume:
        p, rays, model = self.section("asm"), self.section("correspondence"), ShapeModel(**self.arrays("shape_model"))
        start_mm = model.complete(cast_rays(mask, **dict(rays))[self.arrays("rays")["kept"]], p.limit_sd)
        appearances = [AppearanceModel(**self.arrays(f"appearance_{p.profile}_{s:g}")) for s in p.search_scales]
        landmarks_mm = search(image, start_mm, model, appearances, spacing_mm=rays.spacing_mm, **p.search_settings)
        return clean_up(reconstruct(landmarks_mm, image.grid, **dict(self.section("reconstruction"))))

    def refined_patches(self, image: Volume, method: str) -> Volume:
        p, prior = self.section("patchwise"), ShapePrior(**self.arrays("fold0/shape_prior"))
        grid = scanning_grid(image.grid, p.spacing_mm, p.patch, p.stride, p.crop_px)
        voxels = to_working_grid(z_score(image), grid).voxels
        predict = partial(training.predict, self.network("fold0/patch_network"), batch_size=8)
        coarse = probability_maps(voxels, predict, p.patch, p.stride, [p.overlap])[p.overlap]
        inputs = refiner_input(coarse, voxels, prior, p.prior_threshold, p.refiner.channels)
        refined = uncrop(training.predict(self.network(f"fold0/{method}"), inputs, 8), grid.shape)
        return to_scan_grid(Volume(refined, grid), image.grid)
