import alphashape
import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull
from support import ellipsoid, tilted_grid

from prostseg_utils.data.cohort import read_cohort
from prostseg_utils.metrics.scores import dice
from prostseg_utils.runner.parameters import load_parameters
from prostseg_utils.shape.directions import ray_directions
from prostseg_utils.shape.fits import Ellipsoid, fit_ellipsoid, fit_sphere, key_points
from prostseg_utils.shape.rays import cast_rays, consistent_rays, outermost_hits
from prostseg_utils.shape.reconstruction import fill_contours, reconstruct
from prostseg_utils.shape.surface import alpha_shape

P = load_parameters("paper")
DIRECTIONS = ray_directions((1, 2, 4, 8))


def test_the_directions():
    assert DIRECTIONS.shape == (386, 3)
    assert np.sort(DIRECTIONS @ DIRECTIONS.T)[:, -2].max() < 0.9999


def test_fits_recover_known_shapes():
    fitted = fit_ellipsoid(DIRECTIONS[:300] * (25, 15, 20) + (3, -4, 5))
    np.testing.assert_allclose([fitted.centre_mm, fitted.radii_mm], [(3, -4, 5), (25, 15, 20)], atol=1e-6)
    fitted = fit_sphere(DIRECTIONS[:300] * 12 + (3, -4, 5))
    np.testing.assert_allclose([fitted.centre_mm, fitted.radii_mm], [(3, -4, 5), (12, 12, 12)], atol=1e-6)


@pytest.mark.parametrize("radii_mm", [(25, 15, 20), (15, 25, 20)])
def test_key_points_follow_the_patient_whichever_axis_is_longer(radii_mm):
    points = key_points(Ellipsoid(np.zeros(3), np.array(radii_mm)))
    np.testing.assert_allclose(points, [(-10, 0, 0), (10, 0, 0), (0, -7.5, 0), (0, 7.5, 0)])


def test_a_huge_alpha_gives_the_convex_hull():
    points = np.random.default_rng(0).normal(0, 10, (300, 3))
    mesh = alpha_shape(points, 1e9)
    assert set(map(frozenset, mesh.faces)) == set(map(frozenset, ConvexHull(mesh.vertices).simplices))


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_rays_leave_the_alpha_shape_where_they_leave_the_alphashape_packages():
    points = np.random.default_rng(0).uniform(-20, 20, (1200, 3))
    ours = alpha_shape(points[(points[:, :2] < 5).any(axis=1)], 8)  # a cube with a notch
    theirs = alphashape.alphashape(np.array(ours.vertices), 1 / 8)
    hits = [outermost_hits(mesh, np.zeros((1, 3)), DIRECTIONS) for mesh in (ours, theirs)]
    np.testing.assert_allclose(*hits, atol=1e-3)
    assert not np.allclose(hits[0], outermost_hits(ours.convex_hull, np.zeros((1, 3)), DIRECTIONS), atol=5)


def test_the_outermost_hit_counts_and_a_miss_is_nan():
    shells = trimesh.util.concatenate([trimesh.creation.icosphere(4, radius) for radius in (5, 10)])
    np.testing.assert_allclose(outermost_hits(shells, np.zeros((1, 3)), DIRECTIONS)[0], 10 * DIRECTIONS, atol=0.05)
    towards, away = outermost_hits(shells, np.array([[0, 0, 30.0]]), np.array([[0, 0, -1.0], [0, 0, 1]]))[0]
    assert towards == pytest.approx([0, 0, -10], abs=0.05)
    assert np.isnan(away).all()


def test_a_ray_that_misses_one_training_shape_is_dropped():
    hits = np.zeros((3, 4, 3))
    hits[1, 2] = np.nan
    assert consistent_rays(hits).tolist() == [True, True, False, True]


def test_landmarks_of_an_ellipsoid_lie_on_it_and_move_with_it():
    grid = tilted_grid((50, 64, 72), (1, 0.9, 0.8))
    centred, moved = (
        cast_rays(ellipsoid(grid, centre_mm=c), **dict(P.correspondence)) for c in ((0, 0, 0), (4, -3, 2))
    )
    assert centred.shape == (1544, 3)
    np.testing.assert_allclose(np.linalg.norm(centred / (21, 15, 18), axis=1), 1, atol=0.05)
    assert np.abs(moved - centred - (4, -3, 2)).mean() < 0.2


@pytest.mark.parametrize("size", [0, 1, 3])
def test_an_empty_or_tiny_mask_still_gives_a_full_list(size):
    mask = ellipsoid(tilted_grid()).above(1)
    mask.voxels[5 : 5 + min(size, 1), 9 : 9 + size, 9 : 9 + size] = True
    hits = cast_rays(mask, **dict(P.correspondence))
    assert hits.shape == (1544, 3)
    assert size or np.isnan(hits).all()


def test_filling_adds_no_rim():
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    circle = np.column_stack([40.3 + 25 * np.cos(angles), 30.6 + 25 * np.sin(angles)])
    pixels = np.argwhere(fill_contours(circle[None], (1, 64, 80))[0])
    assert len(pixels) == pytest.approx(np.pi * 25**2, rel=0.012)
    assert pixels.mean(axis=0) == pytest.approx([30.6, 40.3], abs=0.1)


def test_real_labels_survive_the_round_trip(real_data):
    labels = [label for _, label in read_cohort(real_data / "promise12-256").scans.values()]
    hits = np.stack([cast_rays(label, **dict(P.correspondence)) for label in labels])
    returned = (
        reconstruct(landmarks, label.grid, **dict(P.reconstruction))
        for landmarks, label in zip(hits[:, consistent_rays(hits)], labels, strict=True)
    )
    assert np.mean([dice(a.voxels, b.voxels) for a, b in zip(returned, labels, strict=True)]) >= 0.92
