"""The committed reference run, and the script that publishes it."""

import json
import runpy
import shutil

import pandas as pd
import pytest
from support import ROOT

from prostseg_utils.runner.record import read_record

REFERENCE = ROOT / "outputs" / "reference"
LAST_STUDY = "09_beyond_the_papers"
gather = runpy.run_path(str(ROOT / "scripts" / "publish_reference.py"))["gather"]


@pytest.fixture
def shorter_run(tmp_path):
    """The reference, had it skipped notebook 09."""
    run = shutil.copytree(REFERENCE, tmp_path / "run")
    record, metrics = read_record(run), pd.read_csv(run / "metrics.csv", dtype=str)
    for file in [*record["notebooks"].pop(LAST_STUDY)["files"], f"notebooks/{LAST_STUDY}.ipynb"]:
        (run / file).unlink(missing_ok=True)
    (run / "run.json").write_text(json.dumps(record))
    metrics[metrics["study"] != "beyond"].to_csv(run / "metrics.csv", index=False)
    (tmp_path / "gathered").mkdir()
    return run


def test_keeping_a_skipped_notebook_gives_the_reference_back(shorter_run, tmp_path):
    def contents(folder):
        files = (path for path in folder.rglob("*.*") if path.name != "README.md")
        return {path.relative_to(folder): sorted(path.read_bytes().splitlines()) for path in files}

    gather(shorter_run, REFERENCE, [LAST_STUDY], tmp_path / "gathered")
    assert contents(tmp_path / "gathered") == contents(REFERENCE)


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("metrics.csv", "thesis,cnn2d,test,Case01,0.", "thesis,cnn2d,test,Case01,0.0", "published: cnn2d$"),
        ("run.json", '"variance_kept": 0.98', '"variance_kept": 0.9', "other parameters"),
    ],
)
def test_nothing_is_kept_beside_another_experiment(shorter_run, tmp_path, file, old, new, cause):
    path = shorter_run / file
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ValueError, match=cause):
        gather(shorter_run, REFERENCE, [LAST_STUDY], tmp_path / "gathered")
