import json

import numpy as np
import pytest
from support import write_cohort

from prostseg_utils.errors import InputError
from prostseg_utils.runner.pipeline import _note_cut_glands
from prostseg_utils.runner.plan import Plan
from prostseg_utils.runner.run import Run

FEW = ["phantoms.count=6"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_result_saved_again_must_be_finished_again():
    run = Run("01_preprocessing", overrides=FEW)
    for value in (1, 2):
        run.save_arrays({"file": value, "a.b c": [value]}, "result")
        assert run.plan.current_notebooks() == []
        run.finish()
        assert run.plan.current_notebooks() == ["01_preprocessing"]
    assert run.load_arrays("result") == {"file": 2, "a.b c": np.array([2])}


def test_opening_a_notebook_leaves_the_record_of_the_results_alone():
    run = Run("01_preprocessing", overrides=FEW)
    run.finish()
    Run("00_overview", overrides=[*FEW, "seed=5"])
    assert json.loads((run.folder / "run.json").read_text())["seed"] == 0


def test_files_of_an_earlier_pass_go_and_the_users_stay():
    for name in ("old", "new"):
        run = Run("01_preprocessing", overrides=FEW)
        run.save_arrays({"x": 1}, name)
        (run.folder / "mine.npz").touch()
        run.finish()
    assert sorted(path.stem for path in run.folder.glob("*.npz")) == ["mine", "new"]


def test_a_cohort_does_not_overwrite_another_of_the_same_name(tmp_path, phantoms):
    scans = list(phantoms.items())
    write_cohort(tmp_path / "a" / "train", dict(scans[:6]))
    write_cohort(tmp_path / "b" / "train", dict(scans[6:12]))
    Run("00_overview", "a/train").finish()
    with pytest.raises(InputError, match="another cohort"):
        Run("00_overview", "b/train")


def test_glands_that_the_box_cuts_are_named(capsys):
    _note_cut_glands(Plan.make("phantoms", "demo", None, FEW))
    assert capsys.readouterr().out == ""
    _note_cut_glands(Plan.make("phantoms", "demo", None, [*FEW, "cnn3d.shape=[8,48,48]"]))
    assert "Phantom05 the gland reaches past the central 96 × 96 × 24 mm" in capsys.readouterr().out
