"""The shape methods that go beyond the thesis."""

import numpy as np
import pytest
from scipy.spatial import procrustes
from scipy.spatial.transform import Rotation
from support import ellipsoid, tilted_grid

from prostseg_utils.data.cohort import read_cohort
from prostseg_utils.metrics.scores import dice
from prostseg_utils.shape.alignment import find_pose
from prostseg_utils.shape.appearance import AppearanceModel
from prostseg_utils.shape.closed import closed_landmarks, closed_surface, ray_meshes, vote
from prostseg_utils.shape.directions import ray_directions
from prostseg_utils.shape.model_quality import model_quality
from prostseg_utils.shape.profiles import ProfileSampler
from prostseg_utils.shape.search import Guide, move_to_best_profile
from prostseg_utils.shape.shape_model import fit_shape_model

RAYS = (1, 2, 4, 8)
GRID = tilted_grid((24, 80, 90))


def round_trip(label):
    return vote(closed_landmarks(label, RAYS), label.grid, RAYS)


def test_the_surfaces_are_closed_and_the_round_trip_keeps_a_dent():
    gland, rectum = ellipsoid(GRID, centre_mm=(3, -5, 2)), ellipsoid(GRID, (10, 10, 99), (3, 16, 0))
    label = gland.with_voxels(gland.voxels & ~rectum.voxels)
    assert closed_surface(label).is_watertight
    assert all(mesh.is_watertight for mesh in ray_meshes(closed_landmarks(label, RAYS), RAYS))
    returned = round_trip(label).voxels
    assert dice(returned, label.voxels) > 0.98
    assert returned[gland.voxels & rectum.voxels].mean() < 0.2


def test_an_empty_mask_has_no_landmarks():
    assert np.isnan(closed_landmarks(ellipsoid(GRID, (0.01,) * 3), RAYS)).all()


def test_real_labels_survive_the_closed_round_trip(real_data):
    labels = [label for _, label in read_cohort(real_data / "promise12-256").scans.values()][::5]
    assert np.mean([dice(round_trip(label).voxels, label.voxels) for label in labels]) > 0.96


def test_similarity_alignment_undoes_size_as_scipy_does():
    rng = np.random.default_rng(0)
    reference = rng.normal(size=(40, 3)) * (20, 15, 10)
    reference -= reference.mean(axis=0)
    points = 1.7 * Rotation.from_euler("xyz", (0.2, -0.3, 0.4)).apply(reference + rng.normal(0, 0.1, (40, 3))) + 9
    pose = find_pose(points, reference, "similarity")
    assert pose.scale == pytest.approx(1.7, abs=0.01)
    np.testing.assert_allclose(pose.restore(pose.align(points)), points)
    np.testing.assert_allclose(
        pose.align(points), procrustes(reference, points)[1] * np.linalg.norm(reference), atol=0.01
    )


def test_a_model_without_size_keeps_the_size_that_it_is_given():
    shapes_mm = np.random.default_rng(0).normal((21, 15, 18), 4, (9, 3))[:, None] * ray_directions((1,))
    model, points_mm = fit_shape_model(shapes_mm[1:], 0.98, "similarity"), shapes_mm[0]
    for _ in range(30):
        points_mm = model.constrain(points_mm, 3)
    assert np.linalg.norm(points_mm) == pytest.approx(np.linalg.norm(shapes_mm[0]))


def test_model_quality_on_shapes_with_three_modes():
    radii_mm = np.random.default_rng(0).normal((21, 15, 18), (3, 2, 1), (15, 3))
    shapes_mm = radii_mm[:, None] * ray_directions((1,)) + np.random.default_rng(1).normal(0, 0.01, (15, 26, 3))
    one, two, three, *_ = model_quality(shapes_mm, "procrustes", seed=0)
    variances = np.linalg.eigvalsh(np.cov(radii_mm.T))
    assert one["compactness"] == pytest.approx(variances[-1] / variances.sum(), abs=1e-3)
    assert one["generalisation_mm"] > two["generalisation_mm"] > 0.1 > three["generalisation_mm"]
    assert 0.1 < one["specificity_mm"] < three["specificity_mm"] < 2


@pytest.mark.parametrize(("sureness", "expected_mm"), [(0.5, 12), (0, 16)], ids=["sure", "unsure"])
def test_the_guide_overrules_the_image_only_where_the_network_is_sure(sureness, expected_mm):
    grid = tilted_grid((60, 60, 60), (0.8,) * 3)
    sampler = ProfileSampler(ellipsoid(grid, (16,) * 3), 0.5, 1)
    normals = ray_directions((1,))
    edge = AppearanceModel("grey", 1, sampler(16 * normals, normals, 4), np.tile(np.eye(9), (26, 1, 1)))
    network = ellipsoid(grid, (12,) * 3)
    guide = Guide(network.with_voxels(np.float32(0.5 + sureness * (2 * network.voxels - 1))), weight_per_mm=1)
    moved_mm = move_to_best_profile(14 * normals, normals, sampler, edge, 12, guide)
    assert np.linalg.norm(moved_mm, axis=1) == pytest.approx(expected_mm, abs=0.6)
