"""The type and range of every parameter. `params/paper.yml` holds the values and their sources."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from prostseg_utils.errors import InputError

Fraction = Annotated[float, Field(gt=0, lt=1)]
Scale = Annotated[float, Field(gt=0, le=1)]
Percent = Annotated[float, Field(ge=0, le=100)]
Counts = Annotated[tuple[PositiveInt, ...], Field(min_length=1)]
Shape = tuple[PositiveInt, PositiveInt, PositiveInt]
Spacing = tuple[PositiveFloat, PositiveFloat, PositiveFloat]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def _need_rising(self, *names: str) -> None:
        for name in names:
            values = getattr(self, name)
            _need(list(values) == sorted(set(values)), f"{name} must rise, but is {list(values)}")


def _need(condition: bool, problem: str) -> None:
    if not condition:
        raise InputError(problem)


def need_multiples(name: str, sizes: tuple[int, ...], factor: int) -> None:
    _need(all(n % factor == 0 for n in sizes), f"{name} must be in multiples of {factor}, for the network's pooling")


class Phantoms(Section):
    count: PositiveInt


class ThesisSplit(Section):
    rotations: Annotated[int, Field(ge=2)]
    rotation: NonNegativeInt
    validation_fraction: Fraction

    @model_validator(mode="after")
    def _check(self) -> Self:
        _need(self.rotation < self.rotations, f"rotation must be under {self.rotations}")
        return self


class Histogram(Section):
    percentiles: tuple[Percent, Percent]
    valley_percentiles: tuple[Percent, Percent]
    bins: PositiveInt
    smoothing_window: PositiveInt
    smoothing_order: NonNegativeInt

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._need_rising("percentiles", "valley_percentiles")
        _need(
            self.smoothing_order < self.smoothing_window <= self.bins, "need smoothing_order < smoothing_window ≤ bins"
        )
        return self


class Preprocessing(Section):
    n4_spacing_mm: PositiveFloat
    n4_iterations: Counts
    mask_sigma_fraction: Fraction
    mask_closing_radius_mm: NonNegativeFloat
    histogram: Histogram
    standard_range: tuple[float, float]
    valley_tolerance: Scale

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._need_rising("standard_range")
        return self


class Training(Section):
    loss: Literal["dice", "cross_entropy", "dice_and_cross_entropy"]
    learning_rate: PositiveFloat
    epochs: PositiveInt
    cosine_decay: bool = False
    patience: PositiveInt | None = None
    min_delta: NonNegativeFloat = 0


class Augmentation(Section):
    rotation_deg: NonNegativeFloat
    shift_fraction: NonNegativeFloat
    zoom: NonNegativeFloat
    flip: bool


class Cnn3d(Section):
    spacing_mm: Spacing
    shape: Shape
    filters: PositiveInt
    depth: PositiveInt
    batch_norm: bool
    batch_size: PositiveInt
    threshold: Fraction
    training: Training

    @model_validator(mode="after")
    def _check(self) -> Self:
        need_multiples("shape", self.shape, 2 ** (self.depth - 1))
        return self


class Cnn2d(Section):
    spacing_mm: PositiveFloat
    size_px: Annotated[int, Field(gt=0, multiple_of=32)]
    encoder_weights: str
    training_slices_per_third: PositiveInt
    validation_slices_per_third: PositiveInt
    batch_size: PositiveInt
    threshold: Fraction
    augmentation: Augmentation
    training: Training


class Correspondence(Section):
    spacing_mm: PositiveFloat
    alpha_radius_mm: PositiveFloat
    mesh_points: Annotated[int, Field(ge=50)]
    ray_components: Counts


class Asm(Section):
    alignment: Literal["angles", "procrustes", "similarity"]
    variance_kept: Scale
    normal_neighbours: Annotated[int, Field(ge=3)]
    profile_half_length: PositiveInt
    profile_scales: tuple[Scale, ...]
    cluster_size: tuple[Annotated[int, Field(ge=2)], PositiveInt]
    shrinkage: Scale
    profile: Literal["derivative", "grey"]
    search_scales: Annotated[tuple[Scale, ...], Field(min_length=1)]
    iterations: NonNegativeInt
    search_steps: NonNegativeInt
    outlier_factor: Annotated[float, Field(gt=1)]
    outlier_neighbours: PositiveInt
    limit_sd: NonNegativeFloat

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._need_rising("cluster_size")
        _need(set(self.search_scales) <= set(self.profile_scales), "search_scales must be among profile_scales")
        return self

    @property
    def search_settings(self) -> dict[str, Any]:
        """The keywords of `shape.search.search`."""
        return self.model_dump(
            include={
                "iterations",
                "search_steps",
                "normal_neighbours",
                "outlier_factor",
                "outlier_neighbours",
                "limit_sd",
            }
        )


class Reconstruction(Section):
    spacing_mm: PositiveFloat
    alpha_radius_mm: PositiveFloat
    rays_per_slice: Annotated[int, Field(ge=3)]
    closing_radius_mm: NonNegativeFloat


class PatchSampling(Section):
    batch_size: PositiveInt
    steps: PositiveInt
    gland_fraction: Scale
    rotation_deg: NonNegativeFloat
    zoom: NonNegativeFloat
    contrast: NonNegativeFloat


class PatchNetwork(Section):
    filters: Annotated[tuple[PositiveInt, ...], Field(min_length=2)]
    batch_norm: bool
    sampling: PatchSampling
    training: Training


class Refiner(Section):
    channels: Literal["P", "P+S", "P+S+T"]
    use_training_maps: bool
    method1_filters: Counts
    method2_filters: Counts
    batch_size: PositiveInt
    augmentation: Augmentation
    training: Training


class Patchwise(Section):
    folds: Annotated[int, Field(ge=2)]
    held_out_fraction: Fraction
    spacing_mm: Spacing
    patch: Shape
    stride: Shape
    overlap: Literal["sum", "mean", "gaussian"]
    thresholds: Annotated[tuple[Fraction, ...], Field(min_length=1)]
    crop_px: PositiveInt
    prior_edges_mm: tuple[PositiveFloat, ...]
    prior_threshold: Fraction
    network: PatchNetwork
    refiner: Refiner

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._need_rising("prior_edges_mm")
        _need(all(s <= n for s, n in zip(self.stride, self.patch, strict=True)), "stride must not exceed patch")
        need_multiples("patch's depth", self.patch[:1], 2 ** (len(self.network.filters) - 2))
        need_multiples("patch's rows and columns", self.patch[1:], 2 ** (len(self.network.filters) - 1))
        need_multiples("crop_px", (self.crop_px,), max(2, 2 ** (len(self.refiner.method2_filters) - 1)))
        return self


class Views(Section):
    wide_mm: PositiveFloat
    size_px: Annotated[int, Field(gt=0, multiple_of=32)]
    margin_mm: PositiveFloat


class StackNetwork(Section):
    blocks: Annotated[tuple[PositiveInt, ...], Field(min_length=2, max_length=4)]
    across_slices: bool

    @model_validator(mode="after")
    def _check(self) -> Self:
        _need(
            all(n <= most for n, most in zip(self.blocks, (3, 4, 6, 3), strict=False)),
            "a ResNet-34 has at most [3, 4, 6, 3] blocks",
        )
        return self


class StackSampling(Section):
    slices: PositiveInt
    steps: PositiveInt
    wide_fraction: Scale


class Distortions(Section):
    rotation_deg: NonNegativeFloat
    zoom: NonNegativeFloat
    tilt_deg: NonNegativeFloat
    elastic_mm: NonNegativeFloat
    shading: NonNegativeFloat
    coil: NonNegativeFloat
    contrast: NonNegativeFloat
    blur_px: NonNegativeFloat
    noise: NonNegativeFloat


class FineTuning(Section):
    encoder_rate: NonNegativeFloat
    centre_gradients: bool


class Recipe(Section):
    views: Views
    network: StackNetwork
    sampling: StackSampling
    distortions: Distortions
    fine_tuning: FineTuning
    training: Training


class Limits(Section):
    shape_mm: PositiveFloat
    mirror: Scale
    unsure: Scale


class Segmenter(Section):
    folds: Annotated[int, Field(ge=2)]
    second_cohort: str | None
    encoder_weights: str
    recipe: Recipe
    limits: Limits


class GuidedSearch(Section):
    weight_per_mm: NonNegativeFloat


class Cnn3dAblations(Section):
    spacing_mm: Spacing
    shape: Shape
    cross_entropy_rates: tuple[PositiveFloat, PositiveFloat]
    dice_rates: tuple[PositiveFloat, PositiveFloat]
    epochs: PositiveInt
    longer_epochs: PositiveInt
    wide_filters: PositiveInt
    wide_epochs: PositiveInt


class ReconstructionAblations(Section):
    alpha_radii_mm: Annotated[tuple[PositiveFloat, ...], Field(min_length=1)]


class PatchwiseAblations(Section):
    averaged_thresholds: Annotated[tuple[Fraction, ...], Field(min_length=1)]


class SplitAblations(Section):
    most_rotations: PositiveInt


class Ablations(Section):
    cnn3d: Cnn3dAblations
    reconstruction: ReconstructionAblations
    patchwise: PatchwiseAblations
    split: SplitAblations


class Parameters(Section):
    seed: Annotated[int, Field(ge=0, lt=2**31)]
    phantoms: Phantoms
    split: ThesisSplit
    preprocessing: Preprocessing
    cnn3d: Cnn3d
    cnn2d: Cnn2d
    correspondence: Correspondence
    asm: Asm
    reconstruction: Reconstruction
    patchwise: Patchwise
    segmenter: Segmenter
    guided_search: GuidedSearch
    ablations: Ablations
