"""NIfTI, NRRD and MetaImage files: the clean file's result, or a refusal that says why."""

import gzip
import json
import struct
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from support import assert_same, small_scan

from prostseg_utils.data.io import to_itk, write_volume
from prostseg_utils.data.scans import read_scan
from prostseg_utils.errors import InputError

IMAGE = small_scan()[0]
ONE_FILE = [".nii", ".nii.gz", ".nrrd", ".mha"]
# Offsets in a NIfTI-1 header.
DIM, SLOPE, QFORM_CODE, SROW_X = 40, 112, 252, 280


def patched_nifti(path, offset, layout, *values):
    write_volume(IMAGE, path)
    content = bytearray(path.read_bytes())
    struct.pack_into(layout, content, offset, *values)
    path.write_bytes(content)
    return path


def refusal(path):
    with pytest.raises(InputError) as caught:
        read_scan(path)
    assert path.name in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("suffix", [*ONE_FILE, ".nhdr", ".mhd"])
@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_each_format_under_an_awkward_name(tmp_path, suffix, case):
    write_volume(IMAGE, tmp_path / f"scan é v1.2{suffix}")
    path = (tmp_path / f"scan é v1.2{suffix}").rename(tmp_path / f"scan é v1.2{case(suffix)}")
    assert_same(read_scan(path).image, IMAGE)


@pytest.mark.parametrize("suffix", ONE_FILE)
@pytest.mark.parametrize(("orientation", "kind"), [("RAS", np.int16), ("PSL", np.float32), ("IRA", np.float64)])
def test_any_axis_order_and_number_type(tmp_path, suffix, orientation, kind):
    stored = sitk.DICOMOrient(to_itk(IMAGE.with_voxels(IMAGE.voxels.astype(kind))), orientation)
    sitk.WriteImage(stored, tmp_path / f"a{suffix}")
    assert_same(read_scan(tmp_path / f"a{suffix}").image, IMAGE)


def test_a_rescale_slope_is_applied(tmp_path):
    path = patched_nifti(tmp_path / "a.nii", SLOPE, "<2f", 0.5, -10)
    assert_same(read_scan(path).image, IMAGE.with_voxels(IMAGE.voxels * 0.5 - 10))


def test_a_zipped_file_is_not_confused_with_its_plain_namesake(tmp_path):
    write_volume(IMAGE, tmp_path / "a.nii.gz")
    write_volume(small_scan(1)[0], tmp_path / "a.nii")
    assert_same(read_scan(tmp_path / "a.nii.gz").image, IMAGE)


@pytest.mark.parametrize("suffix", ONE_FILE)
def test_a_fourth_axis_of_length_1(tmp_path, suffix):
    sitk.WriteImage(sitk.JoinSeries([to_itk(IMAGE)]), tmp_path / f"a{suffix}")
    assert_same(read_scan(tmp_path / f"a{suffix}").image, IMAGE)


@pytest.mark.parametrize("join", [sitk.JoinSeries, sitk.Compose])
def test_two_channels_need_a_dataset_json(tmp_path, join):
    path = tmp_path / "imagesTr" / "a.nii.gz"
    path.parent.mkdir()
    sitk.WriteImage(join([to_itk(small_scan(1)[0]), to_itk(IMAGE)]), path)
    assert "holds 2 volumes, and nothing says which is the T2" in refusal(path)
    (tmp_path / "dataset.json").write_text(json.dumps({"modality": {"0": "ADC", "1": "T2"}}), encoding="utf-8-sig")
    assert_same(read_scan(path).image, IMAGE)
    assert read_scan(path).choice == "channel 1, T2"


@pytest.mark.parametrize("suffix", [".nrrd", ".mha", ".nii"])
def test_rounded_cosines_are_squared(tmp_path, suffix):
    path, axes = tmp_path / f"a{suffix}", IMAGE.grid.axes.round(3)
    if suffix == ".nii":
        sform = np.column_stack([(axes * IMAGE.grid.spacing_mm)[:, ::-1], IMAGE.grid.origin_mm]) * [[-1], [-1], [1]]
        content = bytearray(patched_nifti(path, SROW_X, "<12f", *sform.ravel()).read_bytes())
        struct.pack_into("<h", content, QFORM_CODE, 0)
        path.write_bytes(content)
    else:
        write_volume(replace(IMAGE, grid=replace(IMAGE.grid, axes=axes)), path)
    image = read_scan(path).image
    assert_same(image, IMAGE, atol_mm=0.01)
    np.testing.assert_allclose(image.grid.axes.T @ image.grid.axes, np.eye(3), atol=1e-5)


@pytest.mark.parametrize("suffix", ONE_FILE)
@pytest.mark.parametrize("kept", [0, 100, -500])
def test_a_cut_off_file_is_refused(tmp_path, suffix, kept):
    path = tmp_path / f"a{suffix}"
    write_volume(IMAGE, path)
    path.write_bytes(path.read_bytes()[:kept])
    assert "damaged or incomplete" in refusal(path)


def test_a_header_without_its_raw_file(real_data):
    assert ".raw" in refusal(real_data / "as-published" / "Case45.mhd")


@pytest.mark.parametrize("suffix", [*ONE_FILE, ".zip", ".dcm"])
def test_a_git_lfs_pointer(tmp_path, suffix):
    (tmp_path / f"a{suffix}").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n")
    assert "git lfs pull" in refusal(tmp_path / f"a{suffix}")


@pytest.mark.parametrize("suffix", ONE_FILE)
def test_nan_and_single_slices(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write_volume(IMAGE.with_voxels(np.where(IMAGE.voxels == 7, np.nan, IMAGE.voxels).astype(np.float32)), path)
    assert "NaN" in refusal(path)
    for one in (to_itk(IMAGE)[:, :, 3], to_itk(IMAGE)[:, :, 3:4]):
        sitk.WriteImage(one, path)
        assert "single slice" in refusal(path)


def test_geometry_that_cannot_be_trusted(tmp_path):
    assert "which way it faces" in refusal(patched_nifti(tmp_path / "a.nii", QFORM_CODE, "<2h", 0, 0))
    write_volume(replace(IMAGE, grid=replace(IMAGE.grid, spacing_mm=IMAGE.grid.spacing_mm / 1000)), tmp_path / "m.mha")
    assert "spacing, in mm" in refusal(tmp_path / "m.mha")


def test_a_huge_volume_is_refused_from_its_header(tmp_path):
    path = patched_nifti(tmp_path / "a.nii", DIM, "<4h", 3, 9000, 9000, 9000)
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(path.read_bytes()))
    write_volume(IMAGE, tmp_path / "a.mha")
    write_volume(IMAGE, tmp_path / "a.nrrd")
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes().replace(b" 40 36 10", b" 9000 9000 9000"))
        assert "more than 300,000,000 voxels" in refusal(path)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha", ".mhd", ".nhdr"])
def test_damaged_compressed_voxels_are_refused(tmp_path, suffix):
    label = to_itk(small_scan()[1])
    sitk.WriteImage(label, tmp_path / f"a{suffix}", useCompression=True)
    assert_same(read_scan(tmp_path / f"a{suffix}").image, small_scan()[1])
    (path,) = [path for path in tmp_path.iterdir() if path.suffix not in (".mhd", ".nhdr")]
    path.write_bytes(path.read_bytes()[:-60] + bytes(60))
    assert "damaged or incomplete" in refusal(tmp_path / f"a{suffix}")
