from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
import surface_distance
from scipy import ndimage
from support import ellipsoid, from_itk, tilted_grid

from prostseg_utils.data.io import to_itk
from prostseg_utils.data.volume import Grid, Volume
from prostseg_utils.errors import InputError
from prostseg_utils.metrics.scores import score
from prostseg_utils.metrics.tables import to_csv


def random_pair(seed):
    """Two lumpy masks on an anisotropic, tilted grid. Some touch its edge, and some have stray pieces."""
    rng = np.random.default_rng(seed)
    grid = tilted_grid(spacing_mm=rng.uniform((2, 0.5, 0.5), (4, 1, 1)), degrees=rng.uniform(-20, 20, 3))
    masks = [ellipsoid(grid, rng.uniform(10, 22, 3), rng.uniform(-6, 6, 3)) for _ in range(2)]
    lumps = [ndimage.gaussian_filter(rng.normal(size=grid.shape), 2) > 0.14 for _ in masks]
    return [mask.with_voxels(mask.voxels ^ lump) for mask, lump in zip(masks, lumps, strict=True)]


@pytest.mark.parametrize("seed", range(10))
def test_agrees_with_surface_distance(seed):
    predicted, reference = random_pair(seed)
    ours = score(predicted, reference)
    theirs = surface_distance.compute_surface_distances(reference.voxels, predicted.voxels, reference.grid.spacing_mm)
    assert ours.dsc == pytest.approx(surface_distance.compute_dice_coefficient(reference.voxels, predicted.voxels))
    assert ours.hd95_mm == pytest.approx(surface_distance.compute_robust_hausdorff(theirs, 95))
    assert ours.hd_mm == pytest.approx(surface_distance.compute_robust_hausdorff(theirs, 100))
    areas = theirs["surfel_areas_gt"].sum(), theirs["surfel_areas_pred"].sum()
    directed = surface_distance.compute_average_surface_distance(theirs)
    assert ours.assd_mm == pytest.approx(np.average(directed, weights=areas))


@pytest.mark.parametrize("seed", range(10))
def test_agrees_with_simpleitk(seed):
    rng = np.random.default_rng(seed)
    grid = tilted_grid(degrees=rng.uniform(-20, 20, 3))
    predicted, reference = (ellipsoid(grid, rng.uniform(12, 20, 3), rng.uniform(-6, 6, 3)) for _ in range(2))
    ours = score(predicted, reference)
    overlap, hausdorff = sitk.LabelOverlapMeasuresImageFilter(), sitk.HausdorffDistanceImageFilter()
    overlap.Execute(to_itk(predicted), to_itk(reference))
    hausdorff.Execute(to_itk(predicted), to_itk(reference))
    assert ours.dsc == pytest.approx(overlap.GetDiceCoefficient())
    similarity = overlap.GetVolumeSimilarity()  # 2 (p − r) / (p + r)
    assert ours.arvd_percent == pytest.approx(100 * abs(2 * similarity / (2 - similarity)))
    # SimpleITK measures between the solids' voxel centres, and we between the surfaces' voxel corners.
    assert ours.hd_mm == pytest.approx(hausdorff.GetHausdorffDistance(), abs=grid.spacing_mm.max() / 2)


def test_a_box_that_lacks_its_top_third():
    grid = Grid.axial((15, 20, 20), (3, 1, 0.5))
    reference, predicted = np.zeros((2, *grid.shape), bool)
    reference[3:12, 5:15, 5:15] = predicted[3:9, 5:15, 5:15] = True
    scores = score(Volume(predicted, grid), Volume(reference, grid))
    assert (scores.dsc, scores.hd_mm, scores.arvd_percent) == pytest.approx((0.8, 9, 100 / 3))
    assert (scores.dsc_apex, scores.dsc_mid, scores.dsc_base) == (1, 1, 0)


@pytest.mark.parametrize("orientation", ["RAI", "PSL"])
def test_storage_order_changes_no_score(orientation):
    pair = random_pair(0)
    turned = [from_itk(sitk.DICOMOrient(to_itk(mask), orientation)).above(0) for mask in pair]
    assert astuple(score(*turned)) == pytest.approx(astuple(score(*pair)))


def test_empty_masks_are_defined():
    grid = Grid.axial((4, 6, 3), (3, 0.5, 4 / 3))  # 12 × 3 × 4 mm, so the diagonal is 13
    empty, full = Volume(np.zeros(grid.shape, bool), grid), Volume(np.ones(grid.shape, bool), grid)
    assert astuple(score(empty, full)) == astuple(score(full, empty)) == pytest.approx((0, 13, 13, 13, 100, 0, 0, 0))
    assert astuple(score(empty, empty)) == astuple(score(full, full)) == (1, 0, 0, 0, 0, 1, 1, 1)


def test_masks_on_different_grids_are_refused():
    with pytest.raises(InputError, match="The prediction has"):
        score(ellipsoid(tilted_grid(spacing_mm=(3, 1, 1))), ellipsoid(tilted_grid()))


def test_a_case_named_like_a_formula_stays_text():
    assert to_csv(pd.DataFrame({"case": ["=1+1", "a"], "x": [-0.5, 1]})) == "case,x\n'=1+1,-0.5\na,1\n"
