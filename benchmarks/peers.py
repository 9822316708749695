"""The usual library's side of each stage, or the plain way's. This runs in the peers' environment, without prostseg."""

import logging
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from measure import serve
from scipy import ndimage

Work = Callable[[], Any]


def read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The voxels and their spacing, as (slice, row, column). The inputs are stored axial."""
    image = sitk.ReadImage(path)
    return sitk.GetArrayFromImage(image), np.array(image.GetSpacing()[::-1])


def itk_reading(inputs: Path) -> Work:
    return lambda: read(inputs / "scan.nii.gz")[0]


def itk_n4(inputs: Path) -> Work:
    full = sitk.ReadImage(inputs / "scan.nii.gz", sitk.sitkFloat32)

    def work() -> np.ndarray:
        small, corrector = sitk.Shrink(full, (4, 4, 1)), sitk.N4BiasFieldCorrectionImageFilter()
        corrector.Execute(small, sitk.OtsuThreshold(small, 0, 1))
        return sitk.GetArrayFromImage(full / sitk.Exp(corrector.GetLogBiasFieldAsImage(full)))

    return work


def alphashape_landmarks(inputs: Path) -> Work:
    import alphashape

    label, spacing_mm = read(inputs / "label.nii.gz")
    rays = np.load(inputs / "asm.npz")
    logging.disable(logging.WARNING)  # it logs every flat tetrahedron

    def work() -> np.ndarray:
        # The scan's own surface voxels are fewer than the 0.5 mm ones of the thesis, which favours this side.
        voxels = np.argwhere((label > 0) & ~ndimage.binary_erosion(label))
        triangles = alphashape.alphashape(((voxels - (np.array(label.shape) - 1) / 2) * spacing_mm)[:, ::-1], 1 / 25)
        corner, edge1, edge2 = np.moveaxis(triangles.triangles, 1, 0)
        edge1, edge2, hits = edge1 - corner, edge2 - corner, []
        for origin, direction in product(rays["origins_mm"], rays["directions"]):
            p, q = np.cross(direction, edge2), np.cross(origin - corner, edge1)
            with np.errstate(all="ignore"):
                t, u, v = np.array([np.vecdot(q, edge2), np.vecdot(p, origin - corner), q @ direction]) / np.vecdot(
                    p, edge1
                )
            met = t[(u >= 0) & (v >= 0) & (u + v <= 1) & (t > 0)]
            hits.append(origin + direction * (met.max() if len(met) else np.nan))
        return np.array(hits)

    return work


def dbscan_selection(inputs: Path) -> Work:
    from sklearn.cluster import DBSCAN

    def select(profiles: np.ndarray) -> np.ndarray:
        low, high = 0, np.linalg.norm(np.ptp(profiles, axis=0)) + 1
        for _ in range(12):
            labels = DBSCAN((low + high) / 2, min_samples=1).fit_predict(profiles)
            if 5 <= (size := np.bincount(labels).max()) <= 20:
                break
            low, high = ((low + high) / 2, high) if size < 5 else (low, (low + high) / 2)
        return np.asarray(labels == np.bincount(labels).argmax())

    profiles = np.load(inputs / "profiles.npy")
    return lambda: [select(landmark) for landmark in profiles]


def loop_asm(inputs: Path) -> Work:
    """One landmark at a time, with NumPy for that landmark's samples and all its candidates."""
    from numpy.lib.stride_tricks import sliding_window_view
    from scipy.spatial.transform import Rotation

    (image, spacing_mm), a = read(inputs / "scan.nii.gz"), dict(np.load(inputs / "asm.npz"))
    mean_mm, modes, last = a["mean_mm"], a["modes"], np.array(image.shape) - 1

    def turn(points: np.ndarray, plane: slice) -> float:
        angles = np.arctan2(*mean_mm[:, plane].T[::-1]) - np.arctan2(*points[:, plane].T[::-1])
        return float(((angles + np.pi) % (2 * np.pi) - np.pi).mean())

    def nearest_shape(points: np.ndarray, limit_sd: float) -> np.ndarray:
        centred = points - points.mean(axis=0)
        rotation = Rotation.from_euler("z", turn(centred, slice(0, 2)))
        rotation = Rotation.from_euler("x", turn(rotation.apply(centred), slice(1, 3))) * rotation
        limit = limit_sd * np.sqrt(a["variances_mm2"])
        weights = np.clip(modes @ (rotation.apply(centred) - mean_mm).ravel(), -limit, limit)
        return np.asarray(rotation.inv().apply(mean_mm + (weights @ modes).reshape(-1, 3)) + points.mean(axis=0))

    def nearest(points: np.ndarray, point: np.ndarray, count: int) -> np.ndarray:
        return points[np.argpartition(((points - point) ** 2).sum(axis=1), count)[:count]]

    def work() -> np.ndarray:
        spline, points = ndimage.spline_filter(image, output=np.float32, mode="mirror"), a["start_mm"]
        for _ in range(30):
            moved, centre = points.copy(), points.mean(axis=0)
            for i, point in enumerate(points):
                normal = np.linalg.eigh(np.cov(nearest(points, point, 20).T))[1][:, 0]
                normal *= np.sign(normal @ (point - centre))
                line = (point + np.arange(-28, 29)[:, None] * 0.5 * normal)[:, ::-1] / spacing_mm + last / 2
                grey = ndimage.map_coordinates(spline, np.clip(line, 0, last).T, mode="mirror", prefilter=False)
                slopes = np.gradient(sliding_window_view(grey, 33), axis=1)
                slopes = slopes / np.maximum(np.abs(slopes).sum(axis=1, keepdims=True), 1e-6)
                costs = (((slopes - a["mean_profile"][i]) @ a["whitening"][i]) ** 2).sum(axis=1)
                moved[i] += (costs.argmin() - 12) * 0.5 * normal
            residuals = np.linalg.norm(moved - nearest_shape(moved, np.inf), axis=1)
            outliers = residuals > 2.5 * residuals.mean()
            inliers = moved[~outliers]
            for i in np.flatnonzero(outliers):
                moved[i] = nearest(inliers, moved[i], 50).mean(axis=0)
            points = nearest_shape(moved, 3)
        return np.asarray(points)

    return work


def scipy_closing(inputs: Path) -> Work:
    ball = np.linalg.norm(np.indices((9, 9, 9)) - 4, axis=0) <= 4
    return partial(ndimage.binary_closing, np.load(inputs / "fine_label.npy"), ball)


def masks(inputs: Path) -> tuple[np.ndarray, np.ndarray, list[float]]:
    (prediction, spacing_mm), (label, _) = read(inputs / "prediction.nii.gz"), read(inputs / "label.nii.gz")
    return prediction > 0, label > 0, spacing_mm.tolist()


def deepmind_metrics(inputs: Path) -> Work:
    import surface_distance as sd

    prediction, label, spacing_mm = masks(inputs)

    def work() -> list[float]:
        distances = sd.compute_surface_distances(label, prediction, spacing_mm)
        sd.compute_average_surface_distance(distances)
        hausdorff_mm = [sd.compute_robust_hausdorff(distances, percent) for percent in (95, 100)]
        return [sd.compute_dice_coefficient(label, prediction), *hausdorff_mm]

    return work


def medpy_metrics(inputs: Path) -> Work:
    from medpy.metric import binary

    *pair, spacing_mm = masks(inputs)
    measures = (binary.hd95, binary.hd, binary.assd)
    return lambda: [binary.dc(*pair), *(measure(*pair, spacing_mm) for measure in measures)][:3]


def monai_metrics(inputs: Path) -> Work:
    import torch
    from monai import metrics

    *arrays, spacing_mm = masks(inputs)
    pair, options = [torch.tensor(a)[None, None] for a in arrays], {"include_background": True, "spacing": spacing_mm}

    def work() -> list[float]:
        metrics.compute_average_surface_distance(*pair, symmetric=True, **options)
        hausdorff_mm = [metrics.compute_hausdorff_distance(*pair, percentile=p, **options) for p in (95, None)]
        return [float(value) for value in (metrics.compute_dice(*pair), *hausdorff_mm)]

    return work


def scipy_warping(inputs: Path) -> Work:
    slab, matrix = np.load(inputs / "working.npy")[:32], np.array([[0.98, -0.17], [0.17, 0.98]])
    offset = 128 - matrix @ (47.5, 47.5)
    return lambda: [
        ndimage.affine_transform(plane, matrix, offset, (96, 96), order=1, mode="reflect") for plane in slab
    ]


def monai_sliding(inputs: Path) -> Work:
    import torch
    from monai.inferers import sliding_window_inference
    from torch.nn import functional

    image = torch.tensor(np.load(inputs / "working.npy"))[None, None]
    arrays = [torch.tensor(array) for array in np.load(inputs.parent / "patch.npz").values()]
    # Keras's kernels are (z, y, x, in, out); those of its transposed convolutions (z, y, x, out, in).
    arrays = [array.permute(4, 3, 0, 1, 2).contiguous() if array.ndim == 5 else array for array in arrays]
    pools = [(1, 2, 2), (2, 2, 2), (2, 2, 2), (2, 2, 2)]

    def network(x: torch.Tensor) -> torch.Tensor:
        weights, skips = iter(arrays), []

        def convolve_twice(x: torch.Tensor) -> torch.Tensor:
            for _ in range(2):
                kernel, bias, gain, offset, mean, variance = (next(weights) for _ in range(6))
                x = functional.conv3d(x, kernel, bias, padding="same")
                x = functional.batch_norm(x, mean, variance, gain, offset, eps=1e-3).relu_()
            return x

        for pool in pools:
            skips.append(convolve_twice(x))
            x = functional.max_pool3d(skips[-1], pool)
        x = convolve_twice(x)
        for pool in pools[::-1]:
            x = functional.conv_transpose3d(x, next(weights), next(weights), stride=pool)
            x = convolve_twice(torch.cat([x, skips.pop()], dim=1))
        return functional.conv3d(x, next(weights), next(weights)).sigmoid()

    @torch.inference_mode()
    def work() -> np.ndarray:
        overlap = [1 - (stride + 0.01) / size for stride, size in ((8, 32), (32, 96), (32, 96))]
        return np.asarray(sliding_window_inference(image, (32, 96, 96), 8, network, overlap)[0, 0])

    network(image[..., :32, :96, :96])
    return work


if __name__ == "__main__":
    serve(globals())
