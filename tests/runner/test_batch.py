"""What `prostseg segment` writes and refuses, with a threshold standing in for the segmenter."""

import csv

import numpy as np
import pytest
import trimesh
from PIL import Image
from support import ellipsoid, small_scan, tilted_grid, write_dicom

from prostseg_utils.data.files import read_volume
from prostseg_utils.data.io import write_volume
from prostseg_utils.data.labels import read_mask
from prostseg_utils.errors import InputError
from prostseg_utils.runner.batch import name_scans, segment_files
from prostseg_utils.runner.volumes_table import Finding
from prostseg_utils.segmenter.result import Segmentation


def threshold(image):
    return Segmentation(image.above(0), image.with_voxels(np.float32(image.voxels > 0)), [])


def scan(path, radius_mm=15):
    write_volume(ellipsoid(tilted_grid(), (radius_mm,) * 3), path)
    return path


def segment(paths, out, extras=()):
    return dict(segment_files(name_scans(paths), threshold, out, extras))


def rows(out):
    return {row["case"]: row for row in csv.DictReader((out / "volumes.csv").read_text(encoding="utf-8").splitlines())}


def files(out):
    return {
        path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file() and ".prostseg" not in path.parts
    }


def test_every_output(tmp_path):
    path, out = scan(tmp_path / "pä 1.v2.nrrd"), tmp_path / "new" / "out"
    segment([path], out, ["probability", "surface"])
    assert files(out) == {"volumes.csv", "pä 1.v2.nii.gz", "pä 1.v2.png", "pä 1.v2.stl", "probability/pä 1.v2.nii.gz"}
    image = read_volume(path)
    assert np.array_equal(read_mask(out / "pä 1.v2.nii.gz", on=image.grid).voxels, image.voxels)
    assert float(rows(out)["pä 1.v2"]["volume_ml"]) == pytest.approx(14.1, abs=0.2)
    assert trimesh.load(out / "pä 1.v2.stl").is_watertight
    assert (np.asarray(Image.open(out / "pä 1.v2.png")) == (0xE6, 0x9F, 0)).all(axis=-1).sum() > 500


def test_extras_last_as_long_as_their_mask_and_the_users_own_files_stay(tmp_path):
    path, out = scan(tmp_path / "a.mha"), tmp_path / "out"
    segment([path], out, ["probability"])
    (out / "a.stl").write_text("the user's own")
    segment([path], out)
    assert files(out) == {"volumes.csv", "a.nii.gz", "a.png", "a.stl", "probability/a.nii.gz"}
    list(segment_files({"a": path}, lambda image: threshold(image.above(9)), out))
    assert files(out) == {"volumes.csv", "a.nii.gz", "a.png", "a.stl"}


def test_two_commands_can_share_a_folder(tmp_path):
    slow = segment_files(name_scans([scan(tmp_path / "a.mha"), scan(tmp_path / "c.mha")]), threshold, tmp_path / "out")
    next(slow)
    segment([scan(tmp_path / "b.mha")], tmp_path / "out")
    next(slow)
    assert list(rows(tmp_path / "out")) == ["a", "b", "c"]


def test_an_empty_mask_has_a_row_but_no_surface(tmp_path):
    segment([scan(tmp_path / "blank.mha", 0.01)], tmp_path / "out", ["surface"])
    assert files(tmp_path / "out") == {"volumes.csv", "blank.nii.gz", "blank.png"}
    assert rows(tmp_path / "out")["blank"]["volume_ml"] == "0.0"


def test_later_calls_add_rows_and_keep_the_users_columns(tmp_path):
    out = tmp_path / "out"
    segment([scan(tmp_path / "=a.mha")], out)
    header, row = (out / "volumes.csv").read_text().splitlines()
    (out / "volumes.csv").write_text(f"{header},note\r\n{row},checked\r\n,,,\r\n", encoding="utf-8-sig", newline="")
    results = segment([tmp_path / "=a.mha", scan(tmp_path / "b.mha")], out)
    assert all(isinstance(result, Finding) for result in results.values())
    assert {case: row["note"] for case, row in rows(out).items()} == {"'=a": "checked", "b": ""}


def test_a_table_saved_by_a_european_spreadsheet_is_added_to(tmp_path):
    out = tmp_path / "out"
    segment([scan(tmp_path / "é.mha")], out)
    clean = rows(out)["é"]
    text = (out / "volumes.csv").read_text(encoding="utf-8").replace(",", ";").replace(".", ",")
    (out / "volumes.csv").write_text(text, encoding="cp1252", newline="\r\n")
    segment([scan(tmp_path / "b.mha")], out)
    assert rows(out) == {"é": clean, "b": clean | {"case": "b"}}


def test_namesakes_get_their_folders_names(tmp_path):
    paths = [scan(tmp_path / "p1" / "mri" / "t2.mha"), scan(tmp_path / "p2" / "mri" / "T2.nii")]
    assert list(name_scans([*paths, paths[0]])) == ["p1_mri_t2", "p2_mri_T2"]
    assert list(name_scans([paths[0], scan(tmp_path / "p1" / "mri" / "t2.nii.gz")])) == ["t2_mha", "t2_nii_gz"]
    with pytest.raises(InputError, match="would both be written as"):
        name_scans([*paths, scan(tmp_path / "p1_mri_t2.nrrd")])


def test_a_folder_of_patients_gives_a_scan_each(tmp_path):
    for file in (
        "p1/t2.mha",
        "p1/t2_seg.mha",
        "Labelle/t2.mha",
        "p4/prostate.nrrd",
        "labelsTr/p3.mha",
        "out/p9.nii.gz",
    ):
        scan(tmp_path / file)
    (tmp_path / "out" / ".prostseg").mkdir()
    for number in (4, 5):
        for series in ("a", "b"):
            write_dicom(tmp_path / f"p{number}" / "visit" / series, small_scan()[0], StudyInstanceUID=f"1.{number}")
    assert sorted(name_scans([tmp_path])) == ["Labelle_t2", "p1_t2", "p4", "p5"]


def test_a_folder_gives_its_scans_without_promise12s_labels(tmp_path):
    assert "holds no scans" in str(segment([tmp_path], tmp_path / "out")[tmp_path.name])
    scan(tmp_path / "Case00.mhd"), scan(tmp_path / "Case00_segmentation.mhd")
    assert name_scans([tmp_path]) == {"Case00": tmp_path / "Case00.mhd"}


def test_nothing_is_overwritten_but_a_scans_own_results(tmp_path):
    first, out = scan(tmp_path / "p1" / "t2.nii.gz"), tmp_path / "out"
    second, label = scan(tmp_path / "p2" / "t2.nii.gz", 20), scan(tmp_path / "labels" / "t2.nii.gz", 10)
    segment([first], out)
    assert "Not overwriting" in str(segment([second], out)["t2"])
    scan(out / "t2.nii.gz", 14)  # corrected by hand
    before = {file: (tmp_path / file).read_bytes() for file in files(tmp_path)}
    with pytest.raises(InputError, match="holds the scans"):
        segment([first], first.parent)
    for folder in (label.parent, out):
        assert "Not overwriting" in str(segment([first], folder)["t2"])
    assert {file: (tmp_path / file).read_bytes() for file in files(tmp_path)} == before
    (out / "volumes.csv").write_text("patient;psa\n1;4,2\n")
    with pytest.raises(InputError, match="not a table that can be added to"):
        segment([first], out)


def test_a_bad_scan_does_not_stop_the_rest(tmp_path):
    (tmp_path / "a.nii").write_text("not a scan")
    results = segment([tmp_path / "a.nii", tmp_path / "absent.nii", scan(tmp_path / "b.mha")], tmp_path / "out")
    assert [type(result) for result in results.values()] == [InputError, InputError, Finding]
    assert list(rows(tmp_path / "out")) == ["b"]


def test_a_scan_that_breaks_the_method_does_not_stop_the_rest(tmp_path):
    def fussy(image):
        if image.volume_ml > 20:
            raise MemoryError("too large")
        return threshold(image)

    results = dict(
        segment_files(name_scans([scan(tmp_path / "a.mha", 20), scan(tmp_path / "b.mha")]), fussy, tmp_path / "o")
    )
    assert "a.mha: MemoryError: too large" in str(results["a"])
    assert list(rows(tmp_path / "o")) == ["b"]
