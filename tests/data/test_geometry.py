import numpy as np
import pytest
import SimpleITK as sitk
from support import ellipsoid, frame_points, from_itk, tilted_grid

from prostseg_utils.data.io import to_itk
from prostseg_utils.data.resample import to_scan_grid, to_working_grid
from prostseg_utils.data.volume import Volume
from prostseg_utils.metrics.scores import dice

ORIENTATIONS = ["LPS", "RAS", "LAI", "PSL", "IRA", "ASR"]


def stored_as(volume, orientation):
    return from_itk(sitk.DICOMOrient(to_itk(volume), orientation))


def test_positions_agree_with_itk():
    grid = tilted_grid()
    expected = to_itk(ellipsoid(grid)).TransformIndexToPhysicalPoint((7, 5, 3))
    assert grid.to_patient_mm(np.array([3, 5, 7])) == pytest.approx(expected)
    assert grid.to_indices(np.array(expected)) == pytest.approx([3, 5, 7])


@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_storage_order_does_not_change_what_a_method_sees(orientation):
    grid = tilted_grid()
    image = Volume(np.random.default_rng(0).random(grid.shape, np.float32), grid)
    stored = stored_as(image, orientation)
    assert np.array_equal(stored.as_axial().voxels, image.voxels)
    seen, expected = (to_working_grid(v, v.grid.working((2, 1.5, 1.5), (16, 24, 24))) for v in (stored, image))
    np.testing.assert_allclose(seen.voxels, expected.voxels, atol=1e-5)


def test_a_ramp_keeps_its_millimetres():
    grid = tilted_grid()
    working = grid.working((2, 1.5, 1.5), (10, 20, 20), centre_mm=np.array([2.0, -3, 4]))
    resampled = to_working_grid(Volume(frame_points(grid) @ (1, 2, 3), grid), working)
    np.testing.assert_allclose(resampled.voxels, (frame_points(working) + np.array([2, -3, 4])) @ (1, 2, 3), atol=1e-3)


@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_a_mask_comes_back_where_it_was(orientation):
    mask = stored_as(ellipsoid(tilted_grid(), centre_mm=(5, -4, 3)), orientation).above(0)
    back = to_scan_grid(to_working_grid(mask, mask.grid.working((1.5, 0.625, 0.625))), mask.grid)
    assert back.grid is mask.grid
    assert dice(back.voxels, mask.voxels) > 0.99


def test_slices_of_the_same_thickness_are_not_blended():
    mask = ellipsoid(tilted_grid((21, 64, 72)))
    working = to_working_grid(mask, mask.grid.working((3, 0.9, 0.8), (32, 64, 72)))
    assert np.array_equal(working.voxels[5:26], mask.voxels)
