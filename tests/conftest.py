import json
import os
from types import SimpleNamespace

import pytest
from filelock import FileLock
from support import ROOT, runall

from prostseg_utils.data.phantoms import make_phantom

# For the runs that tests start: with both cores busy, NumPy's threads only spin.
os.environ["OPENBLAS_NUM_THREADS"] = "1"


def pytest_collection_modifyitems(items):
    """One worker starts the demo at once, while the other runs the tests that do not need it."""
    order = {"test_demo_run": 0, "test_no_leakage": 2, "test_cluster": 3, "test_interruptions": 3, "test_segment": 3}
    items.sort(key=lambda item: order.get(item.path.stem, 1))


@pytest.fixture(scope="session")
def real_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real MRI is not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def phantoms():
    """The demo's cohort."""
    return {f"Phantom{index:02d}": make_phantom(0, index) for index in range(20)}


@pytest.fixture(scope="session")
def demo(tmp_path_factory, worker_id):
    """The one run that all tests share, in every worker: `python runall.py` with no options, in an empty folder."""
    base = tmp_path_factory.getbasetemp()
    home = (base if worker_id == "master" else base.parent) / "a user's folder"
    outcome = home.with_suffix(".json")
    with FileLock(home.with_suffix(".lock")):
        if not outcome.exists():
            home.mkdir()
            process = runall(cwd=home)
            outcome.write_text(json.dumps([process.returncode, process.stdout, process.stderr]))
    status, stdout, stderr = json.loads(outcome.read_text())
    assert status == 0, stdout + stderr
    return SimpleNamespace(folder=home / "outputs" / "phantoms-demo", stdout=stdout, stderr=stderr)
