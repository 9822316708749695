from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import mahalanobis, pdist
from scipy.spatial.transform import Rotation
from sklearn.cluster import DBSCAN
from sklearn.covariance import shrunk_covariance
from sklearn.decomposition import PCA
from support import frame_points, tilted_grid

from prostseg_utils.data.volume import Volume
from prostseg_utils.runner.parameters import load_parameters
from prostseg_utils.shape.alignment import find_pose
from prostseg_utils.shape.appearance import fit_appearance, select_similar
from prostseg_utils.shape.directions import ray_directions
from prostseg_utils.shape.profiles import ProfileSampler, outward_normals, profile_features
from prostseg_utils.shape.rays import cast_rays, consistent_rays
from prostseg_utils.shape.search import correct_outliers, search
from prostseg_utils.shape.shape_model import fit_shape_model
from prostseg_utils.shape.surface import surface_points

P = load_parameters("paper")
SPHERE = ray_directions((1, 2, 4, 8))
# Ellipsoids that differ in three ways, so that a model of them needs three modes.
SHAPES = SPHERE * np.random.default_rng(0).normal((22, 16, 19), (3, 2, 1.5), (30, 1, 3))
MODEL = fit_shape_model(SHAPES, 0.98, "angles")


@pytest.mark.parametrize(("method", "axis"), [("angles", "z"), ("procrustes", "z"), ("procrustes", "y")])
def test_alignment_undoes_a_turn_across_the_angles_seam(method, axis):
    moved = Rotation.from_euler(axis, 25, degrees=True).apply(SHAPES[0]) + np.array([5, 6, 7])
    pose = find_pose(moved, SHAPES[0], method)
    np.testing.assert_allclose(
        pose.align(moved), SHAPES[0], atol=0.5 if method == "angles" else 1e-6
    )  # angles are approximate
    np.testing.assert_allclose(pose.restore(pose.align(moved)), moved, atol=1e-9)


def test_modes_agree_with_scikit_learn():
    theirs = PCA(0.98).fit(SHAPES.reshape(30, -1))
    assert len(MODEL.modes) == theirs.n_components_ == 3
    np.testing.assert_allclose(MODEL.variances_mm2, theirs.explained_variance_, rtol=1e-3)
    np.testing.assert_allclose(np.abs(MODEL.modes @ theirs.components_.T), np.eye(3), atol=1e-2)


def test_weights_are_held_to_three_deviations():
    deviations = np.sqrt(MODEL.variances_mm2)
    _, weights = MODEL.project(MODEL.constrain(MODEL.shape(deviations * (5, -2, -4)) + 9, 3))
    assert weights / deviations == pytest.approx([3, -2, -3], abs=0.02)


def test_missed_rays_come_from_the_model():
    hits = SHAPES[3] + 10
    hits[SPHERE[:, 2] > 0.8] = np.nan
    np.testing.assert_allclose(MODEL.complete(hits, 3), SHAPES[3] + 10, atol=0.3)
    np.testing.assert_allclose(MODEL.complete(hits * np.nan, 3), SHAPES.mean(axis=0), atol=0.2)


def test_an_outlier_is_pulled_in_and_the_rest_left_alone():
    points = SHAPES[0] + np.random.default_rng(0).uniform(-0.1, 0.1, SPHERE.shape)
    points[7] *= 1.6
    corrected = correct_outliers(points, MODEL, 2.5, 10)
    assert np.flatnonzero((corrected != points).any(axis=1)).tolist() == [7]
    assert np.linalg.norm(corrected[7] - SHAPES[0, 7]) < np.linalg.norm(points[7] - SHAPES[0, 7]) / 4


def test_a_spheres_normals_point_outwards():
    assert (outward_normals(SPHERE * 20 + 5, 20) * SPHERE).sum(axis=1).min() > 0.98


@pytest.mark.parametrize("scale", [1, 0.5, 0.25])
def test_profiles_are_spaced_in_millimetres(scale):
    grid = tilted_grid((30, 64, 72))
    profiles = ProfileSampler(Volume(frame_points(grid) @ (1, 2, 3), grid), 0.5, scale)(np.zeros((3, 3)), np.eye(3), 4)
    np.testing.assert_allclose(profiles, np.outer((1, 2, 3), np.arange(-4, 5) * 0.5 / scale), atol=0.01)


@pytest.mark.parametrize("scans", [6, 14])
def test_selection_is_dbscans_at_the_stated_epsilon(scans):
    profiles = np.random.default_rng(0).normal(size=(6, scans, 3))
    for landmark, ours in zip(profiles, select_similar(profiles, (4, 8)), strict=True):
        labellings = (DBSCAN(eps * 1.000001, min_samples=1).fit_predict(landmark) for eps in np.sort(pdist(landmark)))
        largest = [labels == np.bincount(labels).argmax() for labels in labellings]
        in_range = [cluster for cluster in largest if 4 <= cluster.sum() <= 8]
        expected = in_range[-1] if in_range else next(cluster for cluster in largest if cluster.sum() >= 4)
        assert np.array_equal(ours, expected)


@pytest.mark.parametrize("kind", ["grey", "derivative"])
def test_the_cost_is_a_mahalanobis_distance(kind):
    grey, candidate = np.split(np.random.default_rng(0).normal(size=(1, 9, 17)), [8], axis=1)
    features = profile_features(grey[0], kind)
    inverse = np.linalg.inv(shrunk_covariance(np.cov(features.T), 0.1))
    expected = mahalanobis(profile_features(candidate[0, 0], kind), features.mean(axis=0), inverse) ** 2
    assert fit_appearance(grey.swapaxes(0, 1), kind, 1, (5, 20), 0.1).cost(candidate).item() == pytest.approx(expected)


def test_landmarks_fitted_in_parts_give_the_same_model(monkeypatch):
    grey = list(np.random.default_rng(0).normal(size=(12, 50, 9)))
    whole = fit_appearance(grey, "grey", 1, (5, 9), 0.1)
    monkeypatch.setattr("prostseg_utils.shape.appearance.MOST_PROFILES_AT_ONCE", 100)
    parts = fit_appearance(grey, "grey", 1, (5, 9), 0.1)
    np.testing.assert_allclose(parts.cost(grey[0][:, None]), whole.cost(grey[0][:, None]))


@pytest.fixture(scope="module")
def learned(phantoms):
    """The models of 16 phantoms, and four others to try them on."""
    images = [image.with_voxels(image.voxels / np.percentile(image.voxels, 99)) for image, _ in phantoms.values()]
    labels = [label for _, label in phantoms.values()]
    hits = np.stack([cast_rays(label, **dict(P.correspondence)) for label in labels])
    shapes = hits[:, consistent_rays(hits)]
    grey = [
        ProfileSampler(v, 0.5, 1)(s, outward_normals(s, 20), P.asm.profile_half_length)
        for v, s in zip(images, shapes, strict=True)
    ]
    return SimpleNamespace(
        model=fit_shape_model(shapes[:16], 0.98, "angles"),
        grey=grey[:16],
        unseen=list(zip(images, labels, shapes, strict=True))[16:],
    )


@pytest.mark.parametrize("kind", ["derivative", "grey"])
def test_the_search_pulls_a_displaced_start_back_to_the_surface(learned, kind):
    appearance = fit_appearance(learned.grey, kind, 1, P.asm.cluster_size, P.asm.shrinkage)
    names = ("iterations", "search_steps", "normal_neighbours", "outlier_factor", "outlier_neighbours", "limit_sd")
    settings = {name: getattr(P.asm, name) for name in names}
    for image, label, shape in learned.unseen:
        surface = KDTree(surface_points(label, 0.5))
        start = shape + np.array([3, -3, 3])
        found = search(image, start, learned.model, [appearance], spacing_mm=0.5, **settings)
        before_mm, after_mm = (surface.query(points)[0].mean() for points in (start, found))
        assert before_mm > 2
        assert after_mm < before_mm / 2
        assert np.linalg.norm((found - shape).mean(axis=0)) < 2  # from 5.2
