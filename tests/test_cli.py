import io

import pandas as pd
import pytest
from support import ellipsoid, tilted_grid, write_cohort

from prostseg_utils.cli import main
from prostseg_utils.data.io import write_volume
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


def test_check_lists_a_cohort(tmp_path, capsys, phantoms):
    write_cohort(tmp_path, {"a": phantoms["Phantom00"]})
    assert main(["check", "."]) == 0
    assert f"{phantoms['Phantom00'][1].volume_ml:.1f}\n1 cases, no problems" in capsys.readouterr().out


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
