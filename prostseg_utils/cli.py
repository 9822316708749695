"""The `prostseg` command. Each subcommand imports what it needs, so that `--help` is instant."""

import argparse
import gc
import signal
import sys
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from functools import partial
from pathlib import Path

from prostseg_utils.errors import InputError, explain
from prostseg_utils.runner.notebooks import METHODS, select

FEWEST_SCANS_TO_SPREAD = 12  # starting workers costs about as much as they save on these


def main(argv: Sequence[str] | None = None, run_command: str = "prostseg run") -> int:
    """Returns 0 on success, 1 if a notebook or a worker failed, 2 for bad input and 130 if interrupted."""
    arguments = _parser(run_command).parse_args(argv)
    try:
        return int(arguments.action(arguments))
    except (InputError, OSError) as error:
        print(f"Error: {explain(error)}", file=sys.stderr)
        return 2
    except BrokenExecutor:
        print("Error: a worker was killed, most often for lack of memory. What was finished is kept.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nStopped. The same command carries on from here.", file=sys.stderr)
        return 130


def _parser(run_command: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="prostseg", description="Prostate segmentation in T2 MRI.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    summary = "execute the notebooks, and write every figure and table"
    run = commands.add_parser("run", prog=run_command, help=summary, description=summary.capitalize() + ".")
    run.add_argument(
        "--data", metavar="PATH|promise12|phantoms", help="default: data/ if it holds files, else phantoms"
    )
    run.add_argument(
        "--profile",
        metavar="demo|cpu|paper|FILE.yml",
        help="default: demo for phantoms, else paper with a GPU and cpu without",
    )
    run.add_argument("--out", metavar="DIR", help="default: outputs/<cohort>-<profile>")
    run.add_argument("--only", metavar="05", nargs="+", action="extend", default=[], help="just these notebooks")
    run.add_argument(
        "--main-only",
        action="store_true",
        help="each study's main configuration alone: no ablations, rotations or notebook 09",
    )
    run.add_argument(
        "--set",
        metavar="NAME=VALUE",
        nargs="+",
        action="extend",
        default=[],
        help="override parameters, as in asm.iterations=10",
    )
    run.add_argument("--dask", metavar="ADDRESS", help="compute on the workers of this Dask scheduler")
    run.set_defaults(action=_run, command=run_command)

    init = commands.add_parser("init", help="copy the notebooks and parameters into a folder, for editing")
    init.add_argument("folder", metavar="DIR", type=Path)
    init.set_defaults(action=_init)

    segment = commands.add_parser("segment", help="segment the prostate in axial T2 scans")
    segment.add_argument(
        "scans", metavar="SCAN", type=Path, nargs="+", help="files, DICOM folders or zips, or folders of them"
    )
    segment.add_argument("-o", "--out", metavar="DIR", type=Path, required=True, help="where the results go")
    segment.add_argument("--model", metavar="RUN_DIR", type=Path, help="a run's own model; default: the shipped one")
    segment.add_argument("--method", choices=METHODS, default="segmenter", help="default: segmenter")
    segment.add_argument("--series", help="a DICOM series' number, description or UID; default: the axial T2")
    extras = {"probability": "the probability map", "surface": "an STL surface", "dicom-seg": "DICOM SEG"}
    for extra, what in extras.items():
        segment.add_argument(f"--{extra}", dest="extras", action="append_const", const=extra, help=f"also write {what}")
    segment.add_argument("--dask", metavar="ADDRESS", help="segment on the workers of this Dask scheduler")
    segment.set_defaults(action=_segment, extras=[])

    check = commands.add_parser("check", help="list what a cohort holds and what is wrong with it")
    check.add_argument("path", metavar="PATH", type=Path, help="a cohort's folder or CSV file")
    check.add_argument(
        "-o", "--out", metavar="FILE.png", type=Path, help="the contact sheet; default: outputs/<cohort>-check.png"
    )
    check.set_defaults(action=_check)

    evaluate = commands.add_parser("evaluate", help="score two masks, or two folders of them, as CSV")
    evaluate.add_argument("predicted", type=Path)
    evaluate.add_argument("reference", type=Path)
    evaluate.set_defaults(action=_evaluate)
    return parser


def _run(arguments: argparse.Namespace) -> int:
    from prostseg_utils.runner.execute import NotebookError
    from prostseg_utils.runner.pipeline import run_notebooks

    # A scheduler's `kill` then ends the kernel and its workers, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        run_notebooks(
            arguments.data,
            arguments.profile,
            arguments.out,
            select(arguments.only, arguments.main_only),
            arguments.set,
            arguments.dask,
            arguments.main_only,
            arguments.command,
        )
    except NotebookError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    return 0


def _init(arguments: argparse.Namespace) -> int:
    from prostseg_utils.runner.workspace import make_workspace

    make_workspace(arguments.folder)
    print(f"Copied notebooks/ and params/ to {arguments.folder}. There, `prostseg run` and `jupyter lab` use them.")
    return 0


def _segment(arguments: argparse.Namespace) -> int:
    from prostseg_utils.runner.batch import Spread, name_scans, segment_files
    from prostseg_utils.runner.methods import load_method, sendable_method

    gc.freeze()  # searching the libraries' objects for garbage, now and at exit, takes a tenth of a scan's time
    scans, status = name_scans(arguments.scans), 0
    spread: Spread | None = None
    if arguments.dask or (len(scans) >= FEWEST_SCANS_TO_SPREAD and arguments.method == "segmenter"):
        from prostseg_utils.runner.workers import on_cores, on_dask, worker_count

        local = partial(on_cores, workers=worker_count(len(scans) // 4))
        spread = partial(on_dask, address=arguments.dask) if arguments.dask else local
    method = (sendable_method if spread else load_method)(arguments.model, arguments.method)
    for name, result in segment_files(scans, method, arguments.out, arguments.extras, arguments.series, spread):
        if isinstance(result, InputError):
            print(f"Error: {result}", file=sys.stderr)
            status = 2
        else:
            verdict = "ok" if result.quality == "ok" else f"CHECK: {result.quality}"
            taken = f". Took {result.series}" if result.series else ""
            print(f"{name}: {result.volume_ml:.1f} mL, {verdict}{taken}", flush=True)
    return status


def _check(arguments: argparse.Namespace) -> int:
    from prostseg_utils.runner.check import check_cohort

    return 0 if check_cohort(arguments.path, arguments.out) else 2


def _evaluate(arguments: argparse.Namespace) -> int:
    from prostseg_utils.metrics.tables import to_csv
    from prostseg_utils.runner.evaluate import evaluate

    print(to_csv(evaluate(arguments.predicted, arguments.reference)), end="")
    return 0
