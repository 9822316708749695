"""Time each feature beside its peer, check that their results agree, and print the figures as Markdown.

Run it on an idle Linux machine. The exit status is 1 if any results disagree.
"""

import argparse
import subprocess
import sys
import venv
from pathlib import Path

from inputs import write_inputs
from stages import STAGES, compare_segmenting, compare_stages
from whole_runs import compare_training, growing_cohort, main_run, step_at_paper_sizes

from prostseg_utils.runner.hardware import describe_hardware, library_versions

STAGE_NAMES = [*STAGES, "reconstruction"]
USUAL = ["segment", *STAGE_NAMES, "training", "paper-sizes"]
LONG = ["main-run", "500-cases"]


def peers_python(folder: Path) -> Path:
    python = folder.absolute() / "bin" / "python"
    if not python.exists():
        venv.create(folder, with_pip=True)
    requirements = Path(__file__).with_name("peers.txt")
    subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", requirements], check=True)
    return python


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path, help="a folder with images/ and labels/ of the same names")
    parser.add_argument("--only", nargs="+", choices=USUAL + LONG, default=USUAL, help=f"default: all but {LONG}")
    parser.add_argument("--out", type=Path, default=Path("outputs/benchmarks"), help="for the inputs and the run")
    parser.add_argument("--peers", type=Path, help="the peers' environment, about 6 GB; default: OUT/peers")
    arguments = parser.parse_args()
    chosen, inputs, agreed = arguments.only, arguments.out.absolute() / "inputs", True
    print(describe_hardware(), library_versions(), sep="\n")
    if {"segment", *STAGE_NAMES} & set(chosen):
        peers = peers_python(arguments.peers or arguments.out / "peers")
        write_inputs(arguments.cohort, inputs)
    if "segment" in chosen:
        agreed &= compare_segmenting(arguments.cohort, inputs, peers)
    if set(STAGE_NAMES) & set(chosen):
        agreed &= compare_stages(inputs, peers, chosen)
    if "training" in chosen:
        agreed &= compare_training()
    if "paper-sizes" in chosen:
        step_at_paper_sizes()
    if "main-run" in chosen:
        main_run(arguments.cohort, arguments.out / "run")
    if "500-cases" in chosen:
        growing_cohort()
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
