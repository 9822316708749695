"""The `prostseg` command. Each subcommand imports what it needs, so that `--help` is instant."""

import argparse
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from prostseg_utils.errors import InputError
from prostseg_utils.runner.notebooks import METHODS, select


def main(argv: Sequence[str] | None = None, run_command: str = "prostseg run") -> int:
    """Returns 0 on success, 1 if a notebook failed, 2 for bad input and 130 if interrupted."""
    arguments = _parser(run_command).parse_args(argv)
    try:
        return int(arguments.action(arguments))
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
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
        help="each study's main configuration alone, without notebooks 09 and 10",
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

    segment = commands.add_parser("segment", help="segment the prostate in axial T2 scans")
    segment.add_argument("scans", metavar="SCAN", type=Path, nargs="+", help="files, or folders of them")
    segment.add_argument("-o", "--out", metavar="DIR", type=Path, required=True, help="where the results go")
    segment.add_argument("--model", metavar="RUN_DIR", type=Path, required=True, help="the run that trained the method")
    segment.add_argument("--method", choices=METHODS, default="segmenter", help="default: segmenter")
    for extra, what in (("probability", "the probability map"), ("surface", "an STL surface")):
        segment.add_argument(f"--{extra}", dest="extras", action="append_const", const=extra, help=f"also write {what}")
    segment.set_defaults(action=_segment, extras=[])

    check = commands.add_parser("check", help="list what a cohort holds and what is wrong with it")
    check.add_argument("path", type=Path)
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
            arguments.command,
        )
    except NotebookError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    return 0


def _segment(arguments: argparse.Namespace) -> int:
    from prostseg_utils.runner.batch import name_scans, segment_files
    from prostseg_utils.runner.methods import load_method

    scans, status = name_scans(arguments.scans), 0
    method = load_method(arguments.model, arguments.method)
    for name, result in segment_files(scans, method, arguments.out, arguments.extras):
        if isinstance(result, InputError):
            print(f"Error: {result}", file=sys.stderr)
            status = 2
        else:
            verdict = f"CHECK: {result.quality}" if result.flags else "ok"
            print(f"{name}: {result.volume_ml:.1f} mL, {verdict}", flush=True)
    return status


def _check(arguments: argparse.Namespace) -> int:
    import pandas as pd

    from prostseg_utils.data.cohort import describe_cases, find_cases, read_cases

    cases = find_cases(arguments.path)
    scans = read_cases(cases)
    labels = {name: label for name, (_, label) in scans.items()}
    print(pd.DataFrame(describe_cases(labels, {case.name: case.site for case in cases})).to_string(index=False))
    print(f"{len(cases)} cases, no problems found.")
    return 0


def _evaluate(arguments: argparse.Namespace) -> int:
    import pandas as pd

    from prostseg_utils.data.cohort import pair_masks
    from prostseg_utils.data.io import read_mask
    from prostseg_utils.metrics.scores import score
    from prostseg_utils.metrics.tables import to_csv

    rows = []
    for case, (predicted_path, reference_path) in pair_masks(arguments.predicted, arguments.reference).items():
        reference = read_mask(reference_path)
        rows.append({"case": case, **vars(score(read_mask(predicted_path, on=reference.grid), reference))})
    print(to_csv(pd.DataFrame(rows)), end="")
    return 0
