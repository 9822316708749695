import numpy as np
import pytest
from scipy import ndimage
from skimage.morphology import ball
from support import ellipsoid, frame_points, tilted_grid

from prostseg_utils.data.volume import Volume
from prostseg_utils.preprocess.bias_field import body_mask, fit_bias_field, remove_bias_field, shrink
from prostseg_utils.preprocess.intensity import learn_scale, measure_histogram, standardise
from prostseg_utils.preprocess.masks import clean_up, close

GRID = tilted_grid((24, 128, 128), (3, 1, 1))


def histogram_of(image):
    return measure_histogram(image, (2, 99.5), (30, 70), 256, 19, 5)


def two_tissues(gain=1.0, offset=0.0):
    """Equal shares of N(100, 30) and N(220, 30): the valley is at 160."""
    rng = np.random.default_rng(0)
    return Volume(rng.normal(rng.choice([100, 220], GRID.shape), 30) * gain + offset, GRID)


def test_n4_removes_a_known_field():
    body = ellipsoid(GRID, (58, 58, 200)).voxels
    field = np.exp(frame_points(GRID) @ (0.002, 0.005, 0.001))
    image = Volume(100 * body * field + np.random.default_rng(0).random(GRID.shape), GRID)
    small = shrink(image, 5)
    corrected = remove_bias_field(image, fit_bias_field(small, body_mask(small, 0.1, 5), (50,) * 4))
    core = ellipsoid(GRID, (40, 40, 30)).voxels
    before, after = (v.voxels[core].std() / v.voxels[core].mean() for v in (image, corrected))
    assert before > 0.09
    assert after < before / 4


def test_the_valley_of_two_known_tissues():
    assert histogram_of(two_tissues()).valley == pytest.approx(160, abs=5)


def test_landmarks_go_to_the_standard_scale_whatever_the_scanner():
    scale = learn_scale([histogram_of(two_tissues())], (0, 255), 0.1)
    first, second = (standardise(v, histogram_of(v), scale).voxels for v in (two_tissues(), two_tissues(7, 300)))
    assert np.percentile(first, [2, 99.5]) == pytest.approx([0, 255], abs=0.01)
    np.testing.assert_allclose(first, second, atol=0.01)


def test_a_shifted_valley_is_pulled_to_the_standard_one():
    scale = learn_scale([histogram_of(two_tissues())], (0, 255), 0.1)
    bent = Volume(np.abs(two_tissues().voxels) ** 1.3, GRID)
    histogram = histogram_of(bent)
    nearest = np.abs(bent.voxels - histogram.valley).argmin()
    assert scale.trusts(histogram)
    assert not learn_scale([histogram_of(two_tissues())], (0, 255), 0.01).trusts(histogram)
    assert standardise(bent, histogram, scale).voxels.flat[nearest] == pytest.approx(scale.valley, abs=0.1)


def test_a_scan_with_no_valley_is_mapped_by_one_line():
    image = Volume(np.random.default_rng(0).normal(100, 20, GRID.shape), GRID)
    histogram = histogram_of(image)
    mapped = standardise(image, histogram, learn_scale([histogram_of(two_tissues())], (0, 255), 0.1))
    assert histogram.valley is None
    assert np.corrcoef(image.voxels.ravel(), mapped.voxels.ravel())[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("seed", range(3))
def test_closing_agrees_with_scipy(seed):
    mask = np.random.default_rng(seed).random((14, 15, 16)) > 0.97
    expected = ndimage.binary_closing(np.pad(mask, 8), ball(4))[8:-8, 8:-8, 8:-8]
    assert np.array_equal(close(mask, 2, np.full(3, 0.5)), expected)


def test_clean_up_drops_strays_and_fills_holes():
    gland = ellipsoid(GRID)
    spoiled = gland.voxels ^ ellipsoid(GRID, (4, 4, 4)).voxels ^ ellipsoid(GRID, (5, 5, 5), (40, 0, 0)).voxels
    assert np.array_equal(clean_up(gland.with_voxels(spoiled)).voxels, gland.voxels)
    assert not clean_up(gland.above(1)).voxels.any()
