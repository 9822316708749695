"""Change a test case's image and label, run the notebooks again, and compare all that was fitted.

The second run starts from the demo's cache. A step is taken from it only if every input is the same,
so a step that saw the test case is fitted anew, and comes out different.
"""

import shutil
from itertools import product
from pathlib import Path

import nbformat
import numpy as np
import pytest
from support import ROOT

from prostseg_utils.runner.execute import execute
from prostseg_utils.runner.notebooks import ABLATION, select
from prostseg_utils.runner.plan import Plan

# Files would round the other cases' geometry, so the phantom is swapped where the kernel makes it.
SWAP = """
from prostseg_utils.data.phantoms import make_phantom
from prostseg_utils.runner import plan
plan.make_phantom = lambda seed, index: make_phantom(seed, 1000 if index == {index} else index)
"""


def fitted(folder):
    """Every file in models/, by content."""
    return {
        path.relative_to(folder / "models").as_posix(): (
            {k: v.tobytes() for k, v in np.load(path).items()} if path.suffix == ".npz" else path.read_bytes()
        )
        for path in (folder / "models").rglob("*.*")
    }


@pytest.fixture(scope="module")
def changed(demo, tmp_path_factory):
    home = tmp_path_factory.mktemp("changed")
    shutil.copytree(demo.folder / "cache", home / "run" / "cache")
    plan = Plan.make("phantoms", "demo", str(demo.folder), [])
    # Tested by the thesis and by fold 0; fold 1 trains on it.
    case = min(set(plan.split.test) & set(plan.folds["fold0"].test) & set(plan.folds["fold1"].train))
    shutil.copy(demo.folder / "run.json", home / "run")
    for name in select(["01,02,03,04,05,06,07,08,09"]):
        notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4)
        # Of the ablations, only the 3D network's fit anything that the main configuration's steps do not.
        last = max((n for n, cell in enumerate(notebook.cells) if "run.map(train_cnn3d" in cell.source), default=0)
        notebook.cells[last + 1 :] = [
            c for c in notebook.cells[last + 1 :] if ABLATION not in c.metadata.get("tags", [])
        ]
        notebook.cells.insert(0, nbformat.v4.new_code_cell(SWAP.format(index=int(case[-2:]))))
        nbformat.write(notebook, home / f"{name}.ipynb")
        execute(home / f"{name}.ipynb", home / "executed.ipynb", {"out": str(home / "run")}, home / "log")
    return home / "run", case


def test_nothing_fitted_depends_on_a_test_case(demo, changed):
    folder, case = changed
    before, after = fitted(demo.folder), fitted(folder)
    assert before.keys() == after.keys()
    assert {"intensity_scale.npz", "cnn3d.keras", "cnn2d.keras", "rays.npz", "shape_model.npz"} < before.keys()
    differing = {name for name in before if before[name] != after[name]}
    # Fold 1 and the final segmenter are the controls: their models have to change, or the comparison shows nothing.
    assert differing == {
        *(f"fold1/{name}" for name in ("patch_network.keras", "shape_prior.npz", "method1.keras", "method2.keras")),
        *(
            f"{model}/{name}"
            for model in ("segmenter", "segmenter_fold1")
            for name in ("network.onnx", "settings.json")
        ),
        "segmenter.keras",
    }
    # The refinements' models are not stored, so their masks of fold 0's other cases stand for them.
    others = set(Plan.make("phantoms", "demo", str(demo.folder), []).segmenter_folds["fold0"].test) - {case}
    for method, other in product(("segmenter_asm", "segmenter_method2"), others):
        mask = Path("masks", method, f"{other}.nii.gz")
        assert (demo.folder / mask).read_bytes() == (folder / mask).read_bytes()
    # Nor are the ablations' networks and the chosen thresholds: only fold 1 may need a new one.
    for step, most in (("train_cnn3d", 0), ("best_threshold", 1)):
        earlier, now = ({path.name for path in (run / "cache" / step).iterdir()} for run in (demo.folder, folder))
        assert earlier and len(now - earlier) <= most
    for method in ("cnn3d", "cnn2d", "method2", "segmenter"):
        mask = Path("masks", method, f"{case}.nii.gz")
        assert (demo.folder / mask).read_bytes() != (folder / mask).read_bytes()
