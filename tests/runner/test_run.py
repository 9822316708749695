import json

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from support import small_scan, write_cohort

from prostseg_utils.cli import main
from prostseg_utils.data.lazy import each
from prostseg_utils.data.volume import Volume
from prostseg_utils.errors import InputError
from prostseg_utils.runner.hosted import run_here
from prostseg_utils.runner.pipeline import _note_cut_glands
from prostseg_utils.runner.plan import Plan
from prostseg_utils.runner.progress import TO_TERMINAL
from prostseg_utils.runner.report import write_report
from prostseg_utils.runner.run import Run
from prostseg_utils.runner.writing import locked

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


def test_a_users_file_is_not_overwritten_and_one_from_a_killed_pass_is():
    Run("01_preprocessing", overrides=FEW).save_arrays({"x": 1}, "ours")
    run = Run("01_preprocessing", overrides=FEW)
    run.save_arrays({"x": 2}, "ours")
    (run.folder / "mine.npz").write_text("mine")
    with pytest.raises(InputError, match=r"Not overwriting .*mine\.npz"):
        run.save_arrays({"x": 2}, "mine")
    run.finish()
    assert (run.load_arrays("ours"), (run.folder / "mine.npz").read_text()) == ({"x": 2}, "mine")


def test_a_table_from_other_parameters_outdates_the_notebook():
    Run("00_overview", overrides=FEW).finish()
    Run("00_overview", overrides=[*FEW, "split.rotation=1"]).save_table(pd.DataFrame({"x": [1]}), "cohort")
    assert Plan.make(None, None, None, FEW).current_notebooks() == []


def test_two_open_notebooks_cannot_mix_their_results():
    first = Run("01_preprocessing", overrides=FEW)
    first.save_arrays({"x": 1}, "a")
    second = Run("01_preprocessing", overrides=FEW)
    second.save_arrays({"x": 2}, "a")
    for step in (lambda: first.save_arrays({"x": 1}, "a"), first.finish):
        with pytest.raises(InputError, match="Another run has since written"):
            step()
    second.finish()
    assert second.load_arrays("a") == {"x": 2}


def test_a_locked_folder_keeps_out_the_command_and_a_notebook(capsys):
    run = Run("00_overview", overrides=FEW)
    before = sorted(run.folder.rglob("[!.]*"))
    with FileLock(run.folder / ".lock"):
        assert main(["run", "--only", "00", "--set", *FEW]) == 2
        assert "Another run is writing" in capsys.readouterr().err
        for step in (lambda: run.save_arrays({"x": 1}, "a"), lambda: run.cached(small_scan), run.finish):
            with pytest.raises(InputError, match="Another run is writing"):
                step()
    assert sorted(run.folder.rglob("[!.]*")) == before


def test_a_folder_stays_ours_after_another_was_locked_within_it(tmp_path):
    run = Run("00_overview", overrides=FEW)
    with locked(run.folder):
        with locked(tmp_path / "another"):
            pass
        run.save_arrays({"x": 1}, "a")
    assert run.load_arrays("a") == {"x": 1}


def listed_cohort(folder, splits):
    write_cohort(folder, {f"p{n}": small_scan(n) for n in range(len(splits))})
    rows = [f"images/p{n}.mha,labels/p{n}.mha,{split}" for n, split in enumerate(splits)]
    (folder / "list.csv").write_text("\n".join(["image,label,split", *rows]))
    return str(folder / "list.csv")


def test_a_changed_scan_or_given_split_outdates_the_results(tmp_path):
    data = listed_cohort(tmp_path / "data", ["test", "val", *["train"] * 4])
    run = Run("00_overview", data)
    run.finish()
    assert (run.folder.name, run.split.test, run.split.validation) == ("list-cpu", ["p0"], ["p1"])
    listed_cohort(tmp_path / "data", ["val", "test", *["train"] * 4])
    assert Plan.make(data, None, None, []).current_notebooks() == []
    listed_cohort(tmp_path / "data", ["test", "val", *["train"] * 4])
    assert Plan.make(data, None, None, []).current_notebooks() == ["00_overview"]
    write_cohort(tmp_path / "data", {"p3": small_scan(99)})
    assert Plan.make(data, None, None, []).current_notebooks() == []


def test_an_open_notebook_keeps_the_scans_that_it_checked(tmp_path):
    data = listed_cohort(tmp_path / "data", [""] * 6)
    plan = Plan.make(data, None, "other", [])
    run, _ = Run("00_overview", data), plan.cases
    write_cohort(tmp_path / "data", {"p3": small_scan(99)})
    assert np.array_equal(run.images["p3"].voxels, small_scan(3)[0].voxels)
    with pytest.raises(InputError, match="files of p3 changed"):
        plan.kept(plan.cases)


def test_a_step_on_saved_masks_follows_their_files():
    def size(mask):
        return int(mask.voxels.sum())

    run = Run("01_preprocessing", overrides=FEW)
    run.save_masks(run.labels, "mine")
    masks = run.load_masks("mine")
    assert run.map(size, masks)["Phantom00"] == size(run.labels["Phantom00"]) > 0
    run.save_masks(each(Volume.above, run.labels, threshold=1), "mine")
    assert run.map(size, masks)["Phantom00"] == 0


def test_a_cell_runs_other_notebooks_and_shows_the_report(capsys, monkeypatch):
    plan = Run("00_overview", overrides=FEW).plan
    assert "thesis_3_1" in run_here(["0"], plan, FEW, None).data
    assert "[1/1] 00_overview" in capsys.readouterr().out
    with pytest.raises(RuntimeError, match="The run stopped"):
        run_here(99, plan, FEW, None)
    assert "No notebook 99" in capsys.readouterr().out
    monkeypatch.setenv(TO_TERMINAL, "1")
    assert run_here("all", plan, FEW, None) is None


def test_a_second_cohort_adds_only_its_new_scans(tmp_path):
    write_cohort(tmp_path / "second", {"copy": small_scan(2), "new": small_scan(50)})
    run = Run("00_overview", listed_cohort(tmp_path / "data", [""] * 6), overrides=["segmenter.second_cohort=second"])
    images, labels = run.plan.kept(run.plan.second_cohort)
    assert list(run.images | images) == [*run.images, "new"] == list(run.labels | labels)
    assert np.array_equal(images["new"].voxels, small_scan(50)[0].voxels)


def test_inputs_in_the_runs_folder_are_refused(tmp_path):
    folder = Run("00_overview", overrides=FEW).folder
    with pytest.raises(InputError, match="is an input, and lies in the run's folder"):
        Run("00_overview", listed_cohort(folder, [""] * 6), out=str(folder))


def test_case_names_stay_text(tmp_path):
    names = ["<script>a", "=1+1", "007", "NA", "b & c", "é.1"]
    run = Run("00_overview", str(write_cohort(tmp_path / "c", {n: small_scan(i) for i, n in enumerate(names)})))
    run.save_scores(run.save_table(pd.DataFrame({"case": names}), "cohort"))
    run.finish()
    assert run.load_scores("00_overview")["case"].tolist() == names
    assert "\n'=1+1\n007\nNA\n" in (run.folder / "metrics.csv").read_text(encoding="utf-8")
    report = write_report(run.plan).read_text(encoding="utf-8")
    assert "&lt;script&gt;a" in report and "<script>a" not in report


def test_a_folder_of_a_newer_format_is_refused():
    record = Run("00_overview", overrides=FEW).folder / "run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 2}))
    with pytest.raises(InputError, match="A newer prostseg"):
        Run("00_overview", overrides=FEW)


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
