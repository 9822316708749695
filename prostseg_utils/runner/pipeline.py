"""A whole run: check, execute the notebooks in order, report."""

import time
from collections.abc import Sequence

import numpy as np

from prostseg_utils.data.download import resnet34_weights
from prostseg_utils.runner.execute import execute_into
from prostseg_utils.runner.hardware import gpu_name
from prostseg_utils.runner.notebooks import ABLATION, SHIPPED, sources
from prostseg_utils.runner.plan import Plan
from prostseg_utils.runner.progress import duration
from prostseg_utils.runner.report import headline, write_report
from prostseg_utils.runner.schema import need_multiples
from prostseg_utils.runner.writing import locked, remove_partials


def run_notebooks(
    data: str | None,
    profile: str | None,
    out: str | None,
    notebooks: list[str],
    overrides: Sequence[str],
    dask: str | None,
    main_only: bool,
    command: str,
) -> None:
    """`command` is how the user starts a run, for the hint at the end."""
    started = time.monotonic()
    plan = Plan.make(data, profile, out, overrides)
    cohort = "phantoms (synthetic)" if plan.synthetic else plan.data
    print(f"Data: {cohort}. Profile: {plan.profile}, on {gpu_name() or 'the CPU'}. Folder: {plan.folder}", flush=True)
    if sources() != SHIPPED:
        print("Using this folder's notebooks/ and params/.")
    _check_ahead(plan, notebooks, main_only)
    with locked(plan.home):
        plan.claim_folder()
        remove_partials(plan.folder)
        for note in plan.cases.notes:
            print(f"Note: {note}")
        _note_cut_glands(plan)
        _execute_all(plan, notebooks, overrides, dask, main_only)
        report = write_report(plan)

    if "08_results_tables" in plan.current_notebooks():
        print(f"\n{headline(plan)}")
    if stale := plan.read_record()["out_of_date"]:
        print(f"\nOut of date now, and left out of the report: {', '.join(stale)}. Run without --only to renew them.")
    print(f"\nFinished in {duration(time.monotonic() - started)}. Open {report}")
    if plan.synthetic:
        print(
            "These results are from synthetic phantoms. To replicate the studies on real MRI (a 324 MB download,\n"
            f"then 1 to 4 hours on 2 cores, by the CPU):\n    {command} --data promise12 --main-only"
        )


def _execute_all(plan: Plan, notebooks: list[str], overrides: Sequence[str], dask: str | None, main_only: bool) -> None:
    arguments = {"data": plan.data, "profile": plan.profile, "overrides": list(overrides), "dask": dask}
    for number, name in enumerate(notebooks, start=1):
        print(f"[{number}/{len(notebooks)}] {name}", flush=True)
        began = time.monotonic()
        execute_into(plan.folder, name, arguments, lambda tags: not (main_only and ABLATION in tags))
        print(f"    done in {duration(time.monotonic() - began)}", flush=True)


def _check_ahead(plan: Plan, notebooks: list[str], main_only: bool) -> None:
    """Fail now on what would otherwise stop the run an hour in."""
    _ = plan.split
    for index, name in enumerate(notebooks):
        plan.require_inputs(name, about_to_run=notebooks[:index])
    if "02_cnn_3d" in notebooks and not main_only:
        p = plan.parameters
        need_multiples("ablations.cnn3d.shape", p.ablations.cnn3d.shape, 2 ** (p.cnn3d.depth - 1))
    if "03_cnn_2d" in notebooks:
        resnet34_weights(plan.parameters.cnn2d.encoder_weights)
    if "07_patchwise_refinement" in notebooks:
        _ = plan.folds
    if "09_beyond_the_papers" in notebooks:
        resnet34_weights(plan.parameters.segmenter.encoder_weights, "segmenter")
        _ = plan.segmenter_folds, plan.second_cohort


def _note_cut_glands(plan: Plan) -> None:
    """Both studies look only around the scan's centre, and a low Dice would not say so."""
    p = plan.parameters
    box_mm = np.multiply(p.cnn3d.shape, p.cnn3d.spacing_mm)[::-1]
    box_mm[:2] = min(*box_mm[:2], p.cnn2d.size_px * p.cnn2d.spacing_mm, p.patchwise.crop_px * p.patchwise.spacing_mm[1])
    cut = [
        name
        for name, label in plan.kept(plan.cases)[1].items()
        if (np.abs(label.grid.indices_to_frame(np.argwhere(label.voxels))) > box_mm / 2).any()
    ]
    if cut:
        print(
            f"Note: in {', '.join(cut)} the gland reaches past the central {' × '.join(f'{mm:g}' for mm in box_mm)} mm "
            "that the networks see, and that part will be scored as missed. Crop the scan around the gland, "
            "or raise cnn3d.shape, cnn2d.size_px and patchwise.crop_px."
        )
