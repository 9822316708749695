import numpy as np
import pytest
from scipy import stats
from support import tilted_grid

from prostseg_utils.patchwise.refine import centre_crop, refiner_input, uncrop
from prostseg_utils.patchwise.shape_prior import build_prior
from prostseg_utils.patchwise.sliding import probability_maps, scanning_grid, windows

PATCH, STRIDE = (32, 96, 96), (8, 32, 32)
EDGES_PX = np.arange(20, 91, 10)


def square(side, top=None, left=None):
    top, left = ((128 - side) // 2 if corner is None else corner for corner in (top, left))
    mask = np.zeros((1, 128, 128), bool)
    mask[0, top : top + side, left : left + side] = True
    return mask


@pytest.mark.parametrize("seed", range(8))
def test_the_windows_cover_any_scan_and_the_crop(seed):
    scan = tilted_grid(tuple(np.random.default_rng(seed).integers((5, 40, 40), (40, 250, 250))))
    grid = scanning_grid(scan, (1.5, 0.625, 0.625), PATCH, STRIDE, 192)
    covered = np.zeros(grid.shape, bool)
    for window in windows(grid.shape, PATCH, STRIDE):
        covered[window] = True
    assert covered.all()
    assert (grid.spacing_mm * grid.shape >= scan.spacing_mm * scan.shape - 0.01).all()
    assert min(grid.shape[1:]) >= 192


def test_the_sum_is_divided_by_its_maximum():
    ones = np.ones((1, 1, 8), np.float32)
    summed = probability_maps(ones, lambda patches: 0.5 * patches[..., 0], (1, 1, 4), (1, 1, 1), ["sum"])["sum"]
    assert summed.ravel() == pytest.approx(np.array([1, 2, 3, 4, 4, 3, 2, 1]) / 4)
    assert not probability_maps(0 * ones, lambda patches: patches[..., 0], (1, 1, 4), (1, 1, 1), ["sum"])["sum"].any()


def test_both_means_put_every_patch_back_in_its_place():
    image = np.random.default_rng(0).random((8, 20, 24), np.float32)
    for mean in probability_maps(image, lambda p: p[..., 0], (4, 8, 8), (2, 4, 4), ["mean", "gaussian"]).values():
        np.testing.assert_allclose(mean, image, rtol=1e-5)


def test_the_gaussian_trusts_the_patch_whose_centre_is_nearer():
    def first_says_one(patches):
        return np.stack([np.ones((1, 1, 8)), np.zeros((1, 1, 8))])

    maps = probability_maps(np.zeros((1, 1, 12)), first_says_one, (1, 1, 8), (1, 1, 4), ["mean", "gaussian"])
    first, second = stats.norm.pdf(np.arange(4, 8), [[3.5], [7.5]], 1)
    assert maps["gaussian"].ravel() == pytest.approx([1] * 4 + list(first / (first + second)) + [0] * 4, rel=1e-5)
    assert maps["mean"].ravel().tolist() == [1] * 4 + [0.5] * 4 + [0] * 4


def test_the_prior_averages_centred_slices_by_size():
    prior = build_prior([square(10, 0, 0), square(30, 5, 60), square(38), square(100), square(0)], EDGES_PX)
    assert prior.counts.tolist() == [1, 0, 2, 0, 0, 0, 0, 0, 1]
    np.testing.assert_allclose(prior.heat_maps[2], square(30)[0] / 2 + square(38)[0] / 2)


def test_the_prior_is_placed_on_the_coarse_masks_largest_part():
    prior = build_prior([square(10), square(30)], EDGES_PX)
    coarse = np.concatenate([square(34, 10, 70) | square(3, 120, 2), square(0), square(60)])
    np.testing.assert_allclose(prior.place(coarse), np.concatenate([square(30, 12, 72), square(0), square(30)]))


def test_the_refiners_channels():
    prior = build_prior([square(30)], EDGES_PX)
    probability = uncrop(square(34) * np.float32(0.6), (1, 160, 144))
    image = np.random.default_rng(0).random(probability.shape, np.float32)
    expected = np.stack([square(34) * 0.6, square(30), image[:, 16:144, 8:136]], axis=-1)
    np.testing.assert_allclose(refiner_input(probability, image, prior, 0.3, "P+S+T"), expected, rtol=1e-6)
    assert np.array_equal(refiner_input(probability, image, prior, 0.3, "P")[..., 0], centre_crop(probability, 128))
