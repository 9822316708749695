"""prostseg's side of each stage, with the `paper` profile's parameters."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from measure import serve

import prostseg_utils
from prostseg_utils.data.files import read_volume
from prostseg_utils.data.labels import read_mask
from prostseg_utils.data.scans import read_scan
from prostseg_utils.metrics.scores import score
from prostseg_utils.nets.batches import warp
from prostseg_utils.patchwise.sliding import probability_maps
from prostseg_utils.preprocess.bias_field import body_mask, fit_bias_field, remove_bias_field, shrink
from prostseg_utils.preprocess.masks import close
from prostseg_utils.runner.parameters import load_parameters
from prostseg_utils.shape.appearance import AppearanceModel, select_similar
from prostseg_utils.shape.rays import cast_rays
from prostseg_utils.shape.reconstruction import reconstruct
from prostseg_utils.shape.search import search
from prostseg_utils.shape.shape_model import ShapeModel

P = load_parameters("paper")
Work = Callable[[], Any]


def reading(inputs: Path) -> Work:
    return lambda: read_scan(inputs / "scan.nii.gz").image.voxels


def segmenting(inputs: Path) -> Work:
    return lambda: prostseg_utils.segment(inputs / "scan.nii.gz").gland.voxels


def n4(inputs: Path, levels: int | None = None) -> Work:
    image, p = read_volume(inputs / "scan.nii.gz"), P.preprocessing

    def work() -> np.ndarray:
        small = shrink(image, p.n4_spacing_mm)
        mask = body_mask(small, p.mask_sigma_fraction, p.mask_closing_radius_mm)
        return remove_bias_field(image, fit_bias_field(small, mask, p.n4_iterations[:levels])).voxels

    return work


def landmarks(inputs: Path) -> Work:
    return partial(cast_rays, read_mask(inputs / "label.nii.gz"), **dict(P.correspondence))


def selection(inputs: Path) -> Work:
    return partial(select_similar, np.load(inputs / "profiles.npy"), P.asm.cluster_size)


def asm(inputs: Path) -> Work:
    a = np.load(inputs / "asm.npz")
    model = ShapeModel(a["mean_mm"], a["modes"], a["variances_mm2"], 0, np.zeros(3), P.asm.alignment)
    appearances = [AppearanceModel(P.asm.profile, 1, a["mean_profile"], a["whitening"])]
    settings = P.asm.search_settings | {"spacing_mm": P.correspondence.spacing_mm}
    return partial(search, read_volume(inputs / "scan.nii.gz"), a["start_mm"], model, appearances, **settings)


def reconstruction(inputs: Path) -> Work:
    points_mm, grid = np.load(inputs / "asm.npz")["true_mm"], read_volume(inputs / "label.nii.gz").grid
    return lambda: reconstruct(points_mm, grid, **dict(P.reconstruction)).voxels


def closing(inputs: Path) -> Work:
    return partial(close, np.load(inputs / "fine_label.npy"), 2, np.full(3, 0.5))


def metrics(inputs: Path) -> Work:
    masks = [read_mask(inputs / f"{name}.nii.gz") for name in ("prediction", "label")]
    return lambda: [getattr(scores, name) for scores in [score(*masks)] for name in ("dsc", "hd95_mm", "hd_mm")]


def warping(inputs: Path) -> Work:
    slab = np.load(inputs / "working.npy")[:32]
    return partial(warp, slab, (96, 96), np.array([128.0, 128.0]), np.array([[0.98, -0.17], [0.17, 0.98]]))


def sliding(inputs: Path) -> Work:
    from prostseg_utils.nets import saving, training

    image, p = np.load(inputs / "working.npy"), P.patchwise
    predict = partial(training.predict, saving.from_bytes((inputs.parent / "patch.keras").read_bytes()), batch_size=8)
    predict(np.zeros((8, *p.patch, 1), np.float32))  # traces the network
    return lambda: probability_maps(image, predict, p.patch, p.stride, ["mean"])["mean"]


if __name__ == "__main__":
    serve(globals())
