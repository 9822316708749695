"""Time each stage against the usual library or the plain way, on the scans given.

    python benchmarks/stages.py IMAGE LABEL [IMAGE LABEL ...]

Run it on an idle machine. Each figure is the best of three, or a single run if that takes over 5 s.
"""

import logging
import sys
import time
from pathlib import Path

import alphashape
import numpy as np
import SimpleITK as sitk
import surface_distance
from scipy import ndimage
from skimage.morphology import ball
from sklearn.cluster import DBSCAN

from prostseg_utils.data.files import read_volume
from prostseg_utils.data.io import to_itk
from prostseg_utils.data.labels import read_mask
from prostseg_utils.data.resample import to_working_grid
from prostseg_utils.metrics.scores import score
from prostseg_utils.nets.batches import warp
from prostseg_utils.preprocess.bias_field import body_mask, fit_bias_field, remove_bias_field, shrink
from prostseg_utils.preprocess.masks import close
from prostseg_utils.shape.appearance import select_similar
from prostseg_utils.shape.directions import ray_directions
from prostseg_utils.shape.profiles import ProfileSampler, outward_normals
from prostseg_utils.shape.rays import outermost_hits
from prostseg_utils.shape.surface import alpha_shape, isotropic_grid, surface_points, thin_out


def seconds(function):
    times = []
    while len(times) < 3 and sum(times) < 5:
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return min(times)


def n4(image, _label):
    def ours():
        small = shrink(image, 5)
        remove_bias_field(image, fit_bias_field(small, body_mask(small, 0.1, 5), (50,) * 4))

    def usual():
        full = sitk.Cast(to_itk(image), sitk.sitkFloat32)
        small, corrector = sitk.Shrink(full, (4, 4, 1)), sitk.N4BiasFieldCorrectionImageFilter()
        corrector.Execute(small, sitk.OtsuThreshold(small, 0, 1))
        return full / sitk.Exp(corrector.GetLogBiasFieldAsImage(full))

    return "N4", "SimpleITK, shrunk 4× in-plane", ours, usual


def alpha(_image, label):
    points = thin_out(surface_points(label, 0.5), 3000) + np.random.default_rng(0).normal(0, 0.01, (3000, 3))
    return "Alpha shape", "alphashape", lambda: alpha_shape(points, 25), lambda: alphashape.alphashape(points, 1 / 25)


def rays(_image, label):
    mesh, directions = alpha_shape(thin_out(surface_points(label, 0.5), 3000), 25), ray_directions((1, 2, 4, 8))
    origins = mesh.vertices.mean(axis=0) + 4 * np.eye(4, 3)
    every = np.repeat(origins, len(directions), axis=0), np.tile(directions, (4, 1))
    return (
        "Outermost hits",
        "trimesh with Embree, all hits",
        lambda: outermost_hits(mesh.copy(), origins, directions),
        lambda: mesh.copy().ray.intersects_location(*every),
    )


def selection(image, label):
    points = thin_out(surface_points(label, 0.5), 1544)
    sampler, normals, rng = ProfileSampler(image, 0.5, 1), outward_normals(points, 20), np.random.default_rng(0)
    profiles = np.stack([sampler(points + rng.normal(0, 2, 3), normals, 8) for _ in range(30)], axis=1)

    def usual():
        for landmark in profiles:
            low, high = 0, np.linalg.norm(np.ptp(landmark, axis=0)) + 1
            for _ in range(12):
                size = np.bincount(DBSCAN((low + high) / 2, min_samples=1).fit_predict(landmark)).max()
                if 5 <= size <= 20:
                    break
                low, high = ((low + high) / 2, high) if size < 5 else (low, (low + high) / 2)

    return "Profile selection", "scikit-learn's DBSCAN, bisecting ε", lambda: select_similar(profiles, (5, 20)), usual


def closing(_image, label):
    fine = to_working_grid(label, isotropic_grid(label.grid, surface_points(label, 0.5), 0.5, 3))
    return (
        "Closing",
        "SciPy",
        lambda: close(fine.voxels, 2, fine.grid.spacing_mm),
        lambda: ndimage.binary_closing(fine.voxels, ball(4)),
    )


def augmentation(image, _label):
    slab, matrix = image.voxels[:16].astype(np.float32), np.array([[0.98, -0.17], [0.17, 0.98]])
    return (
        "Warping a patch",
        "SciPy",
        lambda: warp(slab, (96, 96), np.array([128.0, 128.0]), matrix),
        lambda: [ndimage.affine_transform(p, matrix, 80, (96, 96), order=1, mode="reflect") for p in slab],
    )


def scoring(_image, label):
    moved = label.with_voxels(np.roll(label.voxels, (1, 3, 2), (0, 1, 2)))

    def usual():
        distances = surface_distance.compute_surface_distances(label.voxels, moved.voxels, label.grid.spacing_mm)
        surface_distance.compute_robust_hausdorff(distances, 95)
        surface_distance.compute_dice_coefficient(label.voxels, moved.voxels)

    return "Scoring", "surface-distance", lambda: score(moved, label), usual


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for image_path, label_path in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        image = read_volume(Path(image_path))
        label = read_mask(Path(label_path), on=image.grid)
        print(f"\n{Path(image_path).name}: {image.grid}, {label.volume_ml:.0f} mL")
        for stage in (n4, alpha, rays, selection, closing, augmentation, scoring):
            name, rival, ours, usual = stage(image, label)
            ours_s, usual_s = seconds(ours), seconds(usual)
            print(f"| {name} | {rival} | {1e3 * ours_s:.1f} ms | {1e3 * usual_s:.1f} ms | {usual_s / ours_s:.1f}× |")
