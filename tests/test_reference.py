"""The committed reference run, and the script that publishes it."""

import json
import runpy
import shutil
import tomllib

import pandas as pd
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support import ROOT

from prostseg_utils.metrics.claims import CLAIMS
from prostseg_utils.metrics.verdicts import judge
from prostseg_utils.runner.record import read_record

REFERENCE = ROOT / "outputs" / "reference"
LAST_STUDY = "09_beyond_the_papers"
gather = runpy.run_path(str(ROOT / "scripts" / "publish_reference.py"))["gather"]


def test_the_published_verdicts_follow_from_the_published_scores():
    evidence = pd.concat(pd.read_csv(REFERENCE / file) for file in ("tables/coherence.csv", "metrics.csv"))
    judged, published = judge(CLAIMS, evidence, seed=0), pd.read_csv(REFERENCE / "tables" / "claims.csv")
    assert judged["verdict"].tolist() == published["verdict"].tolist()
    effects = ["effect", "ci_low", "ci_high"]
    pd.testing.assert_frame_equal(judged[effects], published[effects], atol=1e-4)


def test_the_lock_file_pins_every_dependency_within_its_range():
    lines = (ROOT / "requirements.lock").read_text().splitlines()
    pinned = dict(line.split("==") for line in lines if not line.startswith("#"))
    for needed in map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]):
        assert pinned[canonicalize_name(needed.name)] in needed.specifier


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
