import numpy as np
import pytest
from support import ellipsoid, tilted_grid

from prostseg_utils.segmenter.passes import Passes
from prostseg_utils.segmenter.quality import Doubts, fit_usual_shapes, measure_doubts, radial_landmarks, scan_flags
from prostseg_utils.segmenter.result import Segmentation

GRID = tilted_grid((30, 120, 120), (2, 0.9, 0.9))


def in_fat(mask):
    voxels = np.where(mask.voxels, 100, 200)
    voxels[0, 0, 0] = 0
    return mask.with_voxels(voxels)


def as_probability(mask):
    return mask.with_voxels(mask.voxels.astype(np.float32))


def test_radial_landmarks_lie_on_a_sphere():
    radii_mm = np.linalg.norm(radial_landmarks(ellipsoid(GRID, (20,) * 3, (5, -3, 2))) - (5, -3, 2), axis=1)
    assert radii_mm == pytest.approx(20, abs=1.1)
    assert radii_mm.mean() == pytest.approx(20, abs=0.15)


def test_each_flag_of_a_scan():
    whole, cut = ellipsoid(GRID), ellipsoid(GRID, centre_mm=(0, 0, 24))
    coarse = ellipsoid(tilted_grid((20, 60, 60), (3, 2, 2)))
    assert scan_flags(in_fat(whole), whole) == []
    assert scan_flags(in_fat(cut), cut) == ["cut by the field of view"]
    assert scan_flags(in_fat(coarse), coarse) == ["pixels too coarse for an axial T2"]
    noise = whole.with_voxels(np.random.default_rng(0).rayleigh(size=GRID.shape))
    assert scan_flags(noise, whole) == ["image looks like noise"]
    assert scan_flags(as_probability(whole), whole) == ["contrast unlike T2"]
    assert scan_flags(in_fat(whole), ellipsoid(GRID, (5, 5, 5))) == ["no prostate found"]


def test_doubts_grow_with_a_strange_shape_but_not_with_size():
    rng = np.random.default_rng(0)
    shapes = fit_usual_shapes([ellipsoid(GRID, (21, 15, 18) * rng.uniform(0.9, 1.1, 3)) for _ in range(10)])

    def doubts(mask, mirrored=None):
        close = as_probability(mask)
        return measure_doubts(mask, Passes(close, close, as_probability(mirrored or mask)), shapes)

    usual, large = ellipsoid(GRID), ellipsoid(GRID, (31.5, 22.5, 27))
    lobed = usual.with_voxels(usual.voxels | ellipsoid(GRID, (14, 14, 14), (16, -18, 8)).voxels)
    assert max(doubts(usual).shape_mm, doubts(large).shape_mm) < 0.6 < 1.5 < doubts(lobed).shape_mm
    assert (doubts(usual).mirror, doubts(usual).unsure) == (0, 0)
    smaller = ellipsoid(GRID, np.multiply((21, 15, 18), 0.5 ** (1 / 3)))
    split = doubts(usual, mirrored=smaller)
    assert (split.mirror, split.unsure) == pytest.approx((1 / 3, 1 / 3), abs=0.01)
    assert split.flags(Doubts(1, 0.1, 0.5)) == ["mirrored passes disagree"]


def test_the_volume_diameters_and_surface_of_an_ellipsoid():
    mask = ellipsoid(GRID, centre_mm=(6, -4, 3))
    result = Segmentation(mask, as_probability(mask), [])
    assert result.volume_ml == pytest.approx(4 / 3 * np.pi * 21 * 15 * 18 / 1000, rel=0.01)
    assert result.diameters_mm == pytest.approx((42, 30, 36), abs=2.1)
    surface = result.surface()
    assert surface.is_watertight
    assert surface.volume / 1000 == pytest.approx(result.volume_ml, rel=0.02)
    assert surface.center_mass == pytest.approx(GRID.to_patient_mm(np.argwhere(mask.voxels)).mean(axis=0), abs=0.1)
