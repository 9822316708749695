"""What `--main-only` leaves out, and the rotations of the split."""

import json

import nbformat
import pandas as pd
import pytest
from support import ROOT, small_scan, write_cohort

from prostseg_utils.cli import main
from prostseg_utils.errors import InputError
from prostseg_utils.runner.plan import Plan
from prostseg_utils.runner.rotations import rotate
from prostseg_utils.runner.run import Run
from prostseg_utils.runner.writing import locked

FEW = ["phantoms.count=6"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def workspace(tmp_path):
    """The notebooks copied out, with the first one replaced by cells that say which of them ran."""
    assert main(["init", "."]) == 0
    path = tmp_path / "notebooks" / "00_overview.ipynb"
    notebook = nbformat.read(path, 4)
    cells = [
        ("from prostseg_utils.runner.run import Run\nran = []", []),
        ("run = Run('00_overview', data, profile, out, overrides)", []),
        ("ran.append('ablation')", ["ablation"]),
        ("ran.append('rotated')", ["ablation", "rotated"]),
        ("run.save_files({'cells': ' '.join(ran).encode()}, 'ran'); run.finish()", []),
    ]
    notebook.cells[2:] = [nbformat.v4.new_code_cell(code, metadata={"tags": tags}) for code, tags in cells]
    nbformat.write(notebook, path)
    return tmp_path


def test_a_workspace_runs_its_own_notebooks_and_parameters_and_is_not_overwritten(workspace, capsys):
    demo = workspace / "params" / "demo.yml"
    demo.write_text(demo.read_text(encoding="utf-8") + "\nseed: 7\n", encoding="utf-8")
    assert main(["init", "."]) == 2 and "Not overwriting" in capsys.readouterr().err
    assert main(["run", "--only", "00", "--main-only", "--out", "o", "--set", *FEW]) == 0
    assert "Using this folder's notebooks/" in capsys.readouterr().out
    assert (workspace / "o" / "ran" / "cells").read_text() == ""
    assert json.loads((workspace / "o" / "run.json").read_text())["seed"] == 7
    assert {p.name for p in workspace.glob("notebooks/*")} == {p.name for p in ROOT.glob("notebooks/*.ipynb")}


def test_rotations_test_every_case_once_in_a_run_that_never_saw_it(workspace):
    overrides = [*FEW, "split.rotations=3", "split.rotation=1"]
    plan = Run("00_overview", overrides=overrides).plan
    with locked(plan.folder):  # as under the runner, whose notebook goes on to write
        tested_in = rotate(plan, overrides, None, 4, ["00_overview"])
        plan.write_record({})
    assert list(tested_in) == list(plan.cases.scans)
    for case, folder in tested_in.items():
        split = json.loads((folder / "run.json").read_text())["split"]
        assert case in split["test"] and case not in split["train"] + split["validation"]
    others = sorted(plan.folder.glob("rotations/*"))
    assert [folder.name for folder in others] == ["0", "2"]
    assert all((folder / "ran" / "cells").read_text() == "rotated" for folder in others)
    assert not list(plan.folder.glob("rotations/*/cache"))
    assert rotate(plan, overrides, None, 1) == dict.fromkeys(plan.split.test, plan.folder)


def test_a_grid_that_the_ablations_cannot_pool_is_refused_before_anything_runs(tmp_path, capsys):
    assert main(["run", "--out", "o", "--set", *FEW, "ablations.cnn3d.shape=[20,32,32]"]) == 2
    assert "ablations.cnn3d.shape must be in multiples of 8" in capsys.readouterr().err
    assert not (tmp_path / "o").exists()


def test_a_given_split_is_not_rotated(tmp_path):
    write_cohort(tmp_path, {f"p{n}": small_scan(n) for n in range(6)})
    rows = [f"images/p{n}.mha,labels/p{n}.mha,{'train' if n else 'test'}" for n in range(6)]
    (tmp_path / "list.csv").write_text("\n".join(["image,label,split", *rows]))
    plan = Plan.make("list.csv", None, None, [])
    assert rotate(plan, [], None, 4) == {"p0": plan.folder}


def test_an_ablations_parameters_outdate_only_the_notebook_that_read_them():
    def current(*overrides):
        return Plan.make(None, None, None, [*FEW, *overrides]).current_notebooks()

    Run("00_overview", overrides=FEW).finish()
    run = Run("01_preprocessing", overrides=FEW)
    assert run.begin_ablations("cnn3d").wide_filters == 12
    run.finish()
    assert current() == current("ablations.split.most_rotations=3") == ["00_overview", "01_preprocessing"]
    assert current("ablations.cnn3d.wide_filters=10") == ["00_overview"]
    with pytest.raises(InputError, match="different ablations settings"):
        Run("02_cnn_3d", overrides=[*FEW, "ablations.cnn3d.wide_filters=10"])


def test_a_method_on_some_cases_is_scored_on_those_and_a_missing_mask_is_named():
    run = Run("01_preprocessing", overrides=FEW)
    run.save_masks(run.labels.only(["Phantom03"]), "some_0.3")
    run.finish()
    expected = pd.DataFrame({"method": ["some_0.3"], "case": "Phantom03", "dsc": 1.0})
    pd.testing.assert_frame_equal(run.score(run.load_all_masks("01_preprocessing"), "paper")[list(expected)], expected)
    with pytest.raises(InputError, match=r"Phantom00\.nii\.gz is missing"):
        run.load_masks("some_0.3")
