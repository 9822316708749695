from types import SimpleNamespace

import pytest
from support import ROOT, runall

from prostseg_utils.data.phantoms import make_phantom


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
def demo(tmp_path_factory):
    """The one run that all tests share: `python runall.py` with no options, in an empty folder."""
    home = tmp_path_factory.mktemp("a user's folder")
    process = runall(cwd=home)
    assert process.returncode == 0, process.stdout + process.stderr
    return SimpleNamespace(folder=home / "outputs" / "phantoms-demo", stdout=process.stdout, stderr=process.stderr)
