"""What both sides of a comparison read, as plain files."""

from pathlib import Path

import numpy as np

import prostseg_utils
from prostseg_utils.data.cohort import Pair, read_cohort
from prostseg_utils.data.io import to_itk, write_volume
from prostseg_utils.data.phantoms import make_biased_phantom
from prostseg_utils.data.resample import to_working_grid, working_voxels
from prostseg_utils.data.volume import Volume
from prostseg_utils.patchwise.sliding import scanning_grid
from prostseg_utils.preprocess.intensity import z_score
from prostseg_utils.runner.parameters import load_parameters
from prostseg_utils.shape.appearance import fit_appearance
from prostseg_utils.shape.directions import ray_directions
from prostseg_utils.shape.fits import fit_ellipsoid, key_points
from prostseg_utils.shape.profiles import ProfileSampler, outward_normals, profile_features
from prostseg_utils.shape.rays import cast_rays, consistent_rays
from prostseg_utils.shape.shape_model import fit_shape_model
from prostseg_utils.shape.surface import isotropic_grid, surface_points

P = load_parameters("paper")
LARGE_SHAPE = (60, 512, 512)
PHANTOMS = 6


def write_inputs(cohort_folder: Path, folder: Path) -> None:
    """`small/` has the scan with the median gland, and `large/` the upper quartile's, resampled."""
    cohort = read_cohort(cohort_folder)
    by_size = sorted(cohort.summaries, key=lambda name: cohort.summaries[name].gland_ml)
    small, large = by_size[len(by_size) // 2], by_size[3 * len(by_size) // 4]
    timed = {"small": _axial(cohort.scans[small]), "large": _enlarged(_axial(cohort.scans[large]))}
    training = list(cohort.scans.listed(name for name in by_size if name not in (small, large)))
    hits = np.stack([cast_rays(label, **dict(P.correspondence)) for _, label in training])
    kept = consistent_rays(hits)
    grey = [
        ProfileSampler(image, 0.5, 1)(mm, outward_normals(mm, P.asm.normal_neighbours), P.asm.profile_half_length)
        for (image, _), mm in zip(training, hits[:, kept], strict=True)
    ]
    model = fit_shape_model(hits[:, kept], P.asm.variance_kept, P.asm.alignment)
    appearance = fit_appearance(grey, P.asm.profile, 1, P.asm.cluster_size, P.asm.shrinkage)
    for size, (image, label) in timed.items():
        _write_scan(image, label, folder / size)
        np.save(folder / size / "profiles.npy", profile_features(np.stack(grey, axis=1), P.asm.profile))
        true_mm = model.complete(cast_rays(label, **dict(P.correspondence))[kept], P.asm.limit_sd)
        np.savez(
            folder / size / "asm.npz",
            **{name: getattr(model, name) for name in ("mean_mm", "modes", "variances_mm2")},
            mean_profile=appearance.mean,
            whitening=appearance.whitening,
            true_mm=true_mm,
            start_mm=true_mm + 1,
            origins_mm=key_points(fit_ellipsoid(surface_points(label, 0.5))),
            directions=ray_directions(P.correspondence.ray_components),
        )
    for index in range(PHANTOMS):
        image, _, field = make_biased_phantom(P.seed, index)
        write_volume(image, folder / f"phantom{index}" / "scan.nii.gz")
        np.save(folder / f"phantom{index}" / "field.npy", field)
    _write_patch_network(folder)


def _axial(pair: Pair) -> Pair:
    return pair[0].as_axial(), pair[1].as_axial()


def _enlarged(pair: Pair) -> Pair:
    scan = pair[0].grid
    grid = scan.working(tuple(scan.spacing_mm * scan.shape / LARGE_SHAPE), LARGE_SHAPE)
    image, label = (to_working_grid(volume, grid) for volume in pair)
    return image.with_voxels(image.voxels.round().astype(np.uint16)), label


def _write_scan(image: Volume, label: Volume, folder: Path) -> None:
    volumes = {"scan": image, "label": label, "prediction": prostseg_utils.segment(to_itk(image)).gland}
    for name, volume in volumes.items():
        write_volume(volume, folder / f"{name}.nii.gz")
    p = P.patchwise
    grid = scanning_grid(image.grid, p.spacing_mm, p.patch, p.stride, p.crop_px)
    np.save(folder / "working.npy", working_voxels(z_score(image), grid))
    fine = isotropic_grid(label.grid, surface_points(label, 0.5), 0.5, margin_mm=3)
    np.save(folder / "fine_label.npy", working_voxels(label, fine))


def _write_patch_network(folder: Path) -> None:
    """Untrained, but with varied normalisations and outputs, so that agreeing on it means something."""
    from prostseg_utils.nets import precision, saving, unet

    precision.begin(P.seed)
    model, rng = unet.patch_unet(P.patchwise.patch, P.patchwise.network.filters, True), np.random.default_rng(0)
    model.set_weights([w + rng.uniform(-0.1, 0.1, w.shape) if w.ndim == 1 else w for w in model.get_weights()])
    model.layers[-2].bias.assign([0])
    (folder / "patch.keras").write_bytes(saving.to_bytes(model))
    np.savez(folder / "patch.npz", *model.get_weights())
