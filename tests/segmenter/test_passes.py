"""The passes around a stand-in network that sees a bright ellipsoid perfectly: what is lost is geometry's fault."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from support import ellipsoid, from_itk, tilted_grid

from prostseg_utils.data.io import to_itk
from prostseg_utils.data.resample import to_scan_grid
from prostseg_utils.data.volume import Volume
from prostseg_utils.metrics.scores import dice
from prostseg_utils.preprocess.local_contrast import blur, local_contrast
from prostseg_utils.segmenter.passes import look, pick_gland, prepare
from prostseg_utils.segmenter.samples import Distortions, random_stacks
from prostseg_utils.segmenter.views import Views

VIEWS = Views(wide_mm=1.4, size_px=128, margin_mm=18)


def bright(inputs):
    return np.float32(inputs[..., 0] > 0.7)


def scan_of(label):
    return label.with_voxels(100 + 200 * label.voxels.astype(np.int16))


def found(image):
    return pick_gland(to_scan_grid(look(prepare(image), bright, VIEWS).mean, image.grid))


@pytest.mark.parametrize("orientation", ["LPS", "RAS", "ASL", "IRP"])
@pytest.mark.parametrize(
    ("shape", "spacing_mm", "centre_mm"),
    [
        ((20, 200, 220), (3.6, 0.6, 0.55), (4, -7, 3)),
        ((41, 300, 300), (3, 1.2, 1.2), (110, -95, 25)),
        ((70, 128, 128), (1, 1, 1), (0, 10, 0)),
    ],
    ids=["usual", "far off centre", "thin slices"],
)
def test_the_gland_comes_back_where_it_was(shape, spacing_mm, centre_mm, orientation):
    label = ellipsoid(tilted_grid(shape, spacing_mm), centre_mm=centre_mm)
    label = from_itk(sitk.DICOMOrient(to_itk(label), orientation)).above(0)
    mask = found(scan_of(label))
    assert dice(mask.voxels, label.voxels) > 0.95
    shift = np.argwhere(mask.voxels).mean(axis=0) - np.argwhere(label.voxels).mean(axis=0)
    assert np.abs(shift * label.grid.spacing_mm).max() < 0.3


@pytest.mark.parametrize(("gain", "offset"), [(1e-6, 0), (3e4, 0), (0.01, -1.7)])
def test_the_intensity_scale_does_not_matter(phantoms, gain, offset):
    image = phantoms["Phantom00"][0]
    plain, scaled = (
        local_contrast(prepare(v).voxels) for v in (image, image.with_voxels(image.voxels * gain + offset))
    )
    np.testing.assert_allclose(scaled, plain, atol=0.01)


def test_a_negative_padding_value_does_not_flatten_the_scan(phantoms):
    image = phantoms["Phantom00"][0]
    padded = image.voxels.astype(np.int16)
    padded[:, :10] = -1024
    plain, ours = (local_contrast(prepare(v).voxels[:, 10:]) for v in (image, image.with_voxels(padded)))
    assert ours.std() == pytest.approx(plain.std(), rel=0.1)


def test_a_sure_piece_beats_a_larger_doubted_one():
    probability = np.zeros((4, 30, 30), np.float32)
    probability[:, :18], probability[:, 22:] = 0.75, 0.99
    assert np.array_equal(pick_gland(Volume(probability, tilted_grid((4, 30, 30)))).voxels, probability > 0.9)


def test_blur_is_scipys_away_from_the_edges():
    noise = np.random.default_rng(0).random((21, 50, 60), np.float32)
    inner = np.s_[6:-6, 16:-16, 16:-16]
    np.testing.assert_allclose(
        blur(noise, (1, 3, 2))[inner], ndimage.gaussian_filter(noise, (1, 3, 2))[inner], atol=1e-4
    )
    np.testing.assert_allclose(blur(np.ones_like(noise), (1, 30, 0)), 1, atol=1e-5)


def test_samples_are_seeded_and_move_with_their_labels():
    label = ellipsoid(tilted_grid((20, 400, 400), (3, 0.8, 0.8))).as_axial()
    moves = Distortions(15, 0.2, 12, 1.5, shading=0, coil=0, contrast=0, blur_px=0, noise=0)
    epoch = random_stacks([scan_of(label)], [label], VIEWS, moves, slices=8, steps=12, wide_fraction=0)
    samples, again = (list(epoch(np.random.default_rng(3))) for _ in range(2))
    assert len({target.sum() for _, target in samples}) == 12
    for (inputs, target), (repeat, _) in zip(samples, again, strict=True):
        assert inputs.shape == target.shape == (8, 128, 128, 1)
        assert np.array_equal(inputs, repeat)
        assert dice(bright(inputs) > 0, target[..., 0] > 0.5) > 0.9
