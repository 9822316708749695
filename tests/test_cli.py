import io

import pandas as pd
import pytest
import SimpleITK as sitk
from PIL import Image
from support import ellipsoid, small_scan, tilted_grid, write_cohort

from prostseg_utils.cli import main
from prostseg_utils.data.io import to_itk, write_volume
from prostseg_utils.runner import plan
from prostseg_utils.runner.plan import Plan


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_defaults_follow_the_data_and_the_hardware(tmp_path, monkeypatch, phantoms):
    def default():
        chosen = Plan.make(None, None, None, [])
        return chosen.data, chosen.profile, chosen.folder.as_posix()

    assert default() == ("phantoms", "demo", "outputs/phantoms-demo")
    write_cohort(tmp_path / "data", {"a": phantoms["Phantom00"]})
    monkeypatch.setattr(plan, "gpu_name", lambda: None)
    assert default() == ("data", "cpu", "outputs/data-cpu")
    monkeypatch.setattr(plan, "gpu_name", lambda: "Tesla T4")
    assert default() == ("data", "paper", "outputs/data-paper")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--data", "nowhere"], "nowhere is not a folder"),
        (["--profile", "fast"], "No profile 'fast'"),
        (["--only", "05"], "Run 01_preprocessing, 02_cnn_3d, 04_correspondence first"),
        (["--set", "cnn2d.encoder_weights=missing.safetensors"], "Could not load the ResNet-34 weights"),
        (["--set", "phantoms.count=8", "patchwise.folds=10"], "too few to split 10 ways"),
    ],
)
def test_bad_input_stops_before_anything_is_written(tmp_path, capsys, arguments, message):
    assert main(["run", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_folder_of_other_files_is_not_written_into(tmp_path, capsys):
    (tmp_path / "metrics.csv").write_text("mine")
    assert main(["run", "--out", "."]) == 2
    assert "not a run's folder" in capsys.readouterr().err
    assert (tmp_path / "metrics.csv").read_text() == "mine"


def test_check_lists_every_problem_and_draws_the_cases_that_it_can(tmp_path, capsys):
    image, label = small_scan()
    write_cohort(tmp_path / "mine", {"a": (image, label), "b": (image, label), "c": small_scan(1)})
    assert main(["check", "mine"]) == 0
    out = capsys.readouterr().out
    assert f" {label.volume_ml:.1f} " in out and "a and b are the same scan" in out and "Problems: none" in out
    width_of_three = Image.open("outputs/mine-check.png").width

    write_cohort(tmp_path / "mine", {"c": (image, label.above(1)), "d": (label, image), "e": small_scan(2)})
    (tmp_path / "mine" / "labels" / "e.mha").unlink()
    assert main(["check", "mine"]) == 2
    out = capsys.readouterr().out
    assert "c.mha is empty" in out and "swapped" in out and "e.mha has no label" in out and "Problems: 3" in out
    sheet = Image.open("outputs/mine-check.png")
    assert sheet.width == width_of_three * 2 / 3
    assert (0xE6, 0x9F, 0) in [colour for _, colour in sheet.getcolors(2**24)]


def test_check_does_not_overwrite_another_picture(tmp_path, capsys):
    write_cohort(tmp_path, {"a": small_scan()})
    Image.new("L", (2, 2)).save("mine.png")
    assert main(["check", ".", "-o", "mine.png"]) == 2
    assert "Not overwriting mine.png" in capsys.readouterr().err
    assert Image.open("mine.png").size == (2, 2)


def test_evaluate_takes_a_cropped_mask_on_either_side(tmp_path, capsys):
    large, small = ellipsoid(tilted_grid()), ellipsoid(tilted_grid(), (9, 9, 9))
    sitk.WriteImage(to_itk(large)[5:66, :, :17], "large.nii")
    sitk.WriteImage(sitk.DICOMOrient(to_itk(small)[20:, 18:46, 5:], "RAS"), "=small.nrrd")
    for files in (["large.nii", "=small.nrrd"], ["=small.nrrd", "large.nii"]):
        assert main(["evaluate", *files]) == 0
        table = pd.read_csv(io.StringIO(capsys.readouterr().out))
        assert table["dsc"][0] == pytest.approx(2 * small.volume_ml / (small.volume_ml + large.volume_ml), abs=1e-5)
    assert table["case"][0] == "'=small"


def test_evaluate_scores_folders_and_drops_no_case(tmp_path, capsys):
    gland = ellipsoid(tilted_grid())
    for file, mask in {
        "ours/a.nii.gz": gland,
        "ours/b.nrrd": gland.above(1),
        "truth/a.mha": gland,
        "truth/b.mha": gland,
    }.items():
        write_volume(mask, tmp_path / file)
    assert main(["evaluate", "ours", "truth"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert table[["case", "dsc", "arvd_percent"]].to_numpy().tolist() == [["a", 1, 0], ["b", 0, 100]]
    (tmp_path / "ours" / "b.nrrd").unlink()
    assert main(["evaluate", "ours", "truth"]) == 2
    assert "b.mha has no prediction" in capsys.readouterr().err
