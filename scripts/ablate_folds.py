"""Run notebook 07's ablations of the channels and the merging on some folds, and add their scores to a table.

Folds share nothing, so the reference run's ten can be spread over several machines.
"""

import argparse
from pathlib import Path

import nbformat
import pandas as pd

from prostseg_utils.runner.execute import execute

ROOT = Path(__file__).parents[1]
NOTEBOOK = "07_patchwise_refinement"
SCORES = ROOT / "scripts" / "ablated_folds.csv"
EVERY_MERGE = 'scan(networks, ["sum", "mean", "gaussian"])'


def narrowed(folds: list[int]) -> nbformat.NotebookNode:
    """The notebook up to its ResNet, with these folds alone, and with one scan for all three merges."""
    notebook = nbformat.read(ROOT / "notebooks" / f"{NOTEBOOK}.ipynb", 4)
    edits = {
        # Its figures are of "fold0", so the folds are numbered anew.
        "run.plan.folds": f'{{f"fold{{i}}": run.plan.folds[f"fold{{n}}"] for i, n in enumerate({folds})}}',
        "scan(networks, [p.overlap])": EVERY_MERGE,
        'scan(networks, [way for way in ("sum", "mean", "gaussian") if way != p.overlap]).items()': (
            f"(item for item in {EVERY_MERGE}.items() if item[0] != p.overlap)"
        ),
    }
    for old, new in edits.items():
        (cell,) = (cell for cell in notebook.cells if old in cell.source)
        cell.source = cell.source.replace(old, new)
    (resnet,) = (index for index, cell in enumerate(notebook.cells) if "residual=True" in cell.source)
    notebook.cells[resnet].source = 'run.save_scores(run.score(masks | ablated, "paper", "cv"))'
    del notebook.cells[resnet + 1 :]
    return notebook


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of the reference run's cohort")
    parser.add_argument("folds", type=int, nargs="+", choices=range(10), help="best, as many as there are cores")
    arguments = parser.parse_args()
    folder = Path("outputs", f"folds-{'-'.join(map(str, arguments.folds))}")
    source = folder.with_suffix(".ipynb")
    source.parent.mkdir(exist_ok=True)
    nbformat.write(narrowed(arguments.folds), source)
    execute(source, source, {"data": arguments.data, "profile": "cpu", "out": str(folder)}, folder.with_suffix(".log"))
    parts = [pd.read_csv(file, dtype=str) for file in (SCORES, folder / "scores" / f"{NOTEBOOK}.csv") if file.exists()]
    pd.concat(parts).drop_duplicates(["method", "case"]).to_csv(SCORES, index=False, lineterminator="\n")


if __name__ == "__main__":
    main()
