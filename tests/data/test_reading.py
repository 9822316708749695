from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from support import ellipsoid, tilted_grid, write_cohort

from prostseg_utils.data.cohort import find_cases, read_cases
from prostseg_utils.data.io import read_mask, read_volume, to_itk, write_volume
from prostseg_utils.data.volume import Volume
from prostseg_utils.errors import InputError


@pytest.fixture
def scan(phantoms):
    return phantoms["Phantom00"]


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"])
def test_each_format_keeps_voxels_and_geometry(tmp_path, scan, suffix):
    image = scan[0]
    write_volume(image, tmp_path / f"scan é{suffix}")
    read = read_volume(tmp_path / f"scan é{suffix}")
    assert np.array_equal(read.voxels, image.voxels)
    for name in ("spacing_mm", "origin_mm", "axes"):
        np.testing.assert_allclose(getattr(read.grid, name), getattr(image.grid, name), atol=1e-4)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_a_cut_off_file_is_refused(tmp_path, scan, suffix):
    path = tmp_path / f"scan{suffix}"
    write_volume(scan[0], path)
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(InputError, match="damaged or incomplete"):
        read_volume(path)


@pytest.mark.parametrize("orientation", ["RAS", "PSL", "IRA"])
def test_a_label_stored_in_another_orientation_is_matched(tmp_path, scan, orientation):
    image, label = scan
    sitk.WriteImage(sitk.DICOMOrient(to_itk(label), orientation), tmp_path / "label.nrrd")
    assert np.array_equal(read_mask(tmp_path / "label.nrrd", on=image.grid).voxels, label.voxels)
    write_volume(label, tmp_path / "axial.nrrd")
    turned = read_mask(tmp_path / "label.nrrd")
    assert np.array_equal(read_mask(tmp_path / "axial.nrrd", on=turned.grid).voxels, turned.voxels)


def test_a_label_from_elsewhere_is_refused_with_both_grids(tmp_path):
    grid = tilted_grid()
    write_volume(ellipsoid(replace(grid, origin_mm=grid.origin_mm + 3 * grid.axes[:, 0])), tmp_path / "label.nii")
    with pytest.raises(InputError, match=r"it has 72 × 64 × 20 .* the image 72 × 64 × 20"):
        read_mask(tmp_path / "label.nii", on=grid)


def test_a_probability_map_is_not_a_mask(tmp_path):
    write_volume(Volume(np.full((20, 64, 72), 0.2, np.float32), tilted_grid()), tmp_path / "map.nii")
    with pytest.raises(InputError, match="Threshold it"):
        read_mask(tmp_path / "map.nii")


def test_published_labels_half_a_voxel_off_keep_their_voxels(real_data):
    paths = sorted((real_data / "as-published").glob("*.nrrd"))
    assert len(paths) == 3
    for path in paths:
        expected = read_mask(real_data / "prostate-3t" / "labels" / f"{path.stem}.nii.gz")
        image = read_volume(real_data / "prostate-3t" / "images" / f"{path.stem}.nii.gz")
        assert np.array_equal(read_mask(path, on=image.grid).voxels, expected.voxels)


def test_published_metaimage_files(real_data):
    assert read_mask(real_data / "as-published" / "Case45_segmentation.mhd").volume_ml == pytest.approx(24.0, abs=0.05)
    with pytest.raises(InputError, match=r"\.raw"):
        read_volume(real_data / "as-published" / "Case45.mhd")


def test_both_layouts_list_the_same_cases(tmp_path, scan):
    write_cohort(tmp_path / "folders", {"Case00": scan})
    (tmp_path / "folders" / "images" / "._Case00.mha").write_bytes(b"left by macOS")
    (tmp_path / "folders" / "images" / "notes.txt").write_text("not a scan")
    write_volume(scan[0], tmp_path / "flat" / "Case00.mhd")
    write_volume(scan[1], tmp_path / "flat" / "Case00_segmentation.mhd")
    for layout in ("folders", "flat"):
        ((name, (image, label)),) = read_cases(find_cases(tmp_path / layout)).items()
        assert name == "Case00"
        assert np.array_equal(image.voxels, scan[0].voxels)
        assert np.array_equal(label.voxels, scan[1].voxels)


def test_a_scan_without_a_label_is_named(tmp_path, scan):
    write_cohort(tmp_path, {"a": scan, "b": scan})
    (tmp_path / "labels" / "b.mha").unlink()
    with pytest.raises(InputError, match=r"b\.mha has no label"):
        find_cases(tmp_path)


def test_every_problem_of_a_cohort_is_named_at_once(tmp_path, scan):
    image, label = scan
    empty = label.with_voxels(np.zeros_like(label.voxels))
    write_cohort(tmp_path, {"a": scan, "b": scan, "c": (image, empty), "d": (label, image)})
    with pytest.raises(InputError, match=r"(?s)a and b are the same scan.*c\.mha is empty.*swapped"):
        read_cases(find_cases(tmp_path))
