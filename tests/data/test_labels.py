from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from support import small_scan

from prostseg_utils.data.files import read_volume
from prostseg_utils.data.io import to_itk, write_volume
from prostseg_utils.data.labels import read_mask
from prostseg_utils.data.organs import other_organs
from prostseg_utils.data.volume import Volume, bounding_box
from prostseg_utils.errors import InputError

LABEL = small_scan()[1]
GRID, GLAND = LABEL.grid, LABEL.voxels
ZONES = (GLAND * (1 + (np.indices(GRID.shape)[1] > 14))).astype(np.uint8)


def read_back(label, path):
    sitk.WriteImage(to_itk(label) if isinstance(label, Volume) else label, path)
    return read_mask(path, on=GRID).voxels


def shifted(voxels_by):
    return replace(LABEL, grid=replace(GRID, origin_mm=GRID.to_patient_mm(np.array(voxels_by))))


def as_slicer(image, *segments):
    for number, fields in enumerate(segments):
        for key, value in zip(("ID", "Name", "Layer", "LabelValue"), (number, *fields), strict=True):
            image.SetMetaData(f"Segment{number}_{key}", str(value))
    return image


@pytest.mark.parametrize(
    "voxels",
    [GLAND, GLAND * np.uint8(255), ZONES, np.float32(ZONES), GLAND * 0.99999, -np.int8(GLAND), ZONES + 1e-6],
    ids=["0/1", "0/255", "zones", "float zones", "nearly 1", "signed 255", "rounding"],
)
def test_any_coding_gives_the_gland(tmp_path, voxels):
    assert np.array_equal(read_back(LABEL.with_voxels(voxels), tmp_path / "a.nii.gz"), GLAND)


@pytest.mark.parametrize("orientation", ["RAS", "PSL", "IRA"])
def test_a_label_stored_in_another_orientation_is_matched(tmp_path, orientation):
    assert np.array_equal(read_back(sitk.DICOMOrient(to_itk(LABEL), orientation), tmp_path / "a.nrrd"), GLAND)
    turned = read_mask(tmp_path / "a.nrrd")
    write_volume(LABEL, tmp_path / "axial.nrrd")
    assert np.array_equal(read_mask(tmp_path / "axial.nrrd", on=turned.grid).voxels, turned.voxels)


@pytest.mark.parametrize("offset", [(0.5, 0.5, 0.5), (-0.5, 0.5, -0.5), (1e-3, 0, 0)])
def test_a_header_up_to_half_a_voxel_off_moves_no_voxel(tmp_path, offset):
    assert np.array_equal(read_back(shifted(offset), tmp_path / "a.nrrd"), GLAND)


@pytest.mark.parametrize("offset", [(1, 0, 0), (0, 0, 300)])
def test_a_label_from_elsewhere_is_refused_with_both_grids(tmp_path, offset):
    with pytest.raises(InputError, match=r"a\.nii does not lie .* it has 40 × 36 × 10 .* the image 40 × 36 × 10"):
        read_back(shifted(offset), tmp_path / "a.nii")


@pytest.mark.parametrize("orientation", ["LPS", "RAI"])
def test_a_cropped_slicer_file(tmp_path, orientation):
    cropped = sitk.DICOMOrient(to_itk(LABEL)[bounding_box(GLAND)[::-1]], orientation)
    assert np.array_equal(read_back(as_slicer(cropped, ("Segment_1", 0, 1)), tmp_path / "a.seg.nrrd"), GLAND)


def test_slicers_layers_are_merged_but_for_other_organs(tmp_path):
    bladder = np.zeros_like(ZONES)
    bladder[-2:, :9] = 2
    layers = sitk.Compose([to_itk(LABEL.with_voxels(voxels)) for voxels in ((ZONES == 1) + bladder, ZONES == 2)])
    image = as_slicer(layers, ("Transition zone", 0, 1), ("Urinary bladder", 0, 2), ("PZ", 1, 1))
    assert np.array_equal(read_back(image, tmp_path / "a.seg.nrrd"), GLAND)


def test_a_probability_map_is_not_a_mask(tmp_path):
    with pytest.raises(InputError, match="Threshold it"):
        read_back(LABEL.with_voxels(GLAND * 0.7 + 0.1), tmp_path / "a.nii")


def test_published_labels(real_data):
    paths = sorted((real_data / "as-published").glob("*.nrrd"))
    assert len(paths) == 3
    for path in paths:
        expected = read_mask(real_data / "prostate-3t" / "labels" / f"{path.stem}.nii.gz")
        image = read_volume(real_data / "prostate-3t" / "images" / f"{path.stem}.nii.gz")
        assert np.array_equal(read_mask(path, on=image.grid).voxels, expected.voxels)
    assert read_mask(real_data / "as-published" / "Case45_segmentation.mhd").volume_ml == pytest.approx(24.0, abs=0.05)


@pytest.mark.parametrize(
    ("names", "others"),
    [
        (["Segment_1", "Segment_2"], []),
        (["ZP", "ZT", "rectum"], ["rectum"]),
        (["Whole gland without SV", "SV_left", "colon", "Lesion 1"], ["SV_left", "colon"]),
        (["Body of prostate", "body"], ["body"]),
    ],
)
def test_segments_are_told_by_their_names(names, others):
    assert other_organs({name: name for name in names}, "a.nrrd") == set(others)


def test_an_unknown_segment_beside_the_gland_is_not_guessed():
    with pytest.raises(InputError, match="'PTV', which may or may not"):
        other_organs({1: "Prostate", 2: "PTV"}, "a.nrrd")
