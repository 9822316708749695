"""Running the thesis's notebooks again on the other rotations of its split, so that every case is tested once."""

from collections.abc import Sequence
from pathlib import Path

from prostseg_utils.runner.execute import execute_into
from prostseg_utils.runner.notebooks import ABLATION, ROTATED, upstream
from prostseg_utils.runner.plan import ROTATIONS_FOLDER, Plan
from prostseg_utils.runner.progress import Progress
from prostseg_utils.runner.writing import locked

THESIS_NOTEBOOKS = sorted([*upstream("06_reconstruction"), "03_cnn_2d", "06_reconstruction"])


def rotate(
    plan: Plan, overrides: Sequence[str], dask: str | None, most: int, notebooks: Sequence[str] = THESIS_NOTEBOOKS
) -> dict[str, Path]:
    """For each case that one of at most `most` rotations tests, the folder of that rotation's results."""
    own, splits = plan.parameters.split.rotation, plan.rotations
    tested_in = dict.fromkeys(plan.split.test, plan.folder)
    with locked(plan.home):
        for number in [number for number in range(len(splits)) if number != own][: most - 1]:
            folder, rotated = plan.folder / ROTATIONS_FOLDER / str(number), [*overrides, f"split.rotation={number}"]
            Plan.make(plan.data, plan.profile, str(folder), rotated).claim_folder()
            arguments = {"data": plan.data, "profile": plan.profile, "overrides": rotated, "dask": dask}
            for name in notebooks:
                Progress(f"rotation {number}:").say(name)
                execute_into(folder, name, arguments, lambda tags: ABLATION not in tags or ROTATED in tags)
            tested_in |= dict.fromkeys(splits[number].test, folder)
    return dict(sorted(tested_in.items()))
