"""A whole run: check, execute the notebooks in order, report."""

import time
from collections.abc import Sequence

from prostseg_utils.data.download import resnet34_weights
from prostseg_utils.runner.execute import execute
from prostseg_utils.runner.hardware import gpu_name
from prostseg_utils.runner.notebooks import SHIPPED, select
from prostseg_utils.runner.plan import Plan
from prostseg_utils.runner.progress import duration
from prostseg_utils.runner.report import headline, write_report


def run_notebooks(
    data: str | None,
    profile: str | None,
    out: str | None,
    only: list[str],
    overrides: Sequence[str],
    dask: str | None,
    command: str,
) -> None:
    """`command` is how the user starts a run, for the hint at the end."""
    started = time.monotonic()
    notebooks = select(only)
    plan = Plan.make(data, profile, out, overrides)
    cohort = "phantoms (synthetic)" if plan.synthetic else plan.data
    print(f"Data: {cohort}. Profile: {plan.profile}, on {gpu_name() or 'the CPU'}. Folder: {plan.folder}", flush=True)
    _check_ahead(plan, notebooks)
    plan.write_record({})

    arguments = {
        "data": plan.data,
        "profile": plan.profile,
        "out": str(plan.folder),
        "overrides": list(overrides),
        "dask": dask,
    }
    for number, name in enumerate(notebooks, start=1):
        print(f"[{number}/{len(notebooks)}] {name}", flush=True)
        began = time.monotonic()
        file = f"{name}.ipynb"
        execute(
            SHIPPED / "notebooks" / file,
            plan.folder / "notebooks" / file,
            arguments,
            plan.folder / "logs" / f"{name}.log",
        )
        print(f"    done in {duration(time.monotonic() - began)}", flush=True)

    current = plan.current_notebooks()
    if "08_results_tables" in current:
        print(f"\n{headline(plan)}")
    if stale := [name for name in plan.read_record()["notebooks"] if name not in current]:
        print(f"\nOut of date now, and left out of the report: {', '.join(stale)}. Run without --only to renew them.")
    print(f"\nFinished in {duration(time.monotonic() - started)}. Open {write_report(plan)}")
    if plan.synthetic:
        print(
            "These results are from synthetic phantoms. To replicate the studies on real MRI (a 324 MB download,\n"
            f"then up to 2 hours on 2 cores):\n    {command} --data promise12 --main-only"
        )


def _check_ahead(plan: Plan, notebooks: list[str]) -> None:
    """Fail now on what would otherwise stop the run an hour in."""
    for index, name in enumerate(notebooks):
        plan.require_inputs(name, about_to_run=notebooks[:index])
    if "03_cnn_2d" in notebooks:
        resnet34_weights(plan.parameters.cnn2d.encoder_weights)
    if "07_patchwise_refinement" in notebooks:
        _ = plan.folds
