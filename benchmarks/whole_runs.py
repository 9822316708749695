"""Training, whole runs and large cohorts."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed
from measure import command, heading, row, shown
from networks import NETWORKS
from stages import PROSTSEG

from prostseg_utils.data.io import write_volume
from prostseg_utils.data.phantoms import make_phantom
from prostseg_utils.runner.hardware import gpu_name

# Each loop runs once or twice, which leaves what could grow with the cohort the more exposed.
BRIEFLY = [
    "preprocessing.n4_iterations=[5]",
    "asm.iterations=1",
    "patchwise.stride=[16,24,24]",
    "patchwise.network.training.epochs=3",
    *(f"{network}.training.epochs=1" for network in ("cnn3d", "cnn2d", "patchwise.refiner")),
]


def _train(*arguments: object) -> Any:
    script = Path(__file__).with_name("networks.py")
    return json.loads(command(sys.executable, script, *arguments).output.splitlines()[-1])


def compare_training() -> bool:
    """True if both ways reach about the same loss on the same batches."""
    heading("Network", "Steps", "Ours", "Plain `fit`", "Speed-up", "GFLOP/s", "Waiting for input", "Loss: ours, plain")
    agreed = True
    for name in NETWORKS:
        ours, plain = (_train(name, "cpu", way) for way in ("ours", "plain"))
        agreed &= abs(ours["loss"] - plain["loss"]) < 0.1 * plain["loss"] + 0.02
        row(
            name,
            ours["steps"],
            *(f"{shown(way['seconds'])}, {way['peak_gb']:.1f} GB" for way in (ours, plain)),
            f"{plain['seconds'] / ours['seconds']:.1f}×",
            f"{ours['steps'] * ours['step_gflop'] / ours['seconds']:.0f}",
            f"{ours['waiting']:.1%}",
            f"{ours['loss']:.3f}, {plain['loss']:.3f}",
        )
    return agreed


def step_at_paper_sizes() -> None:
    heading("Network", "A step", "GFLOP", "Peak memory of the process", "Precision", "Device", "Keras backend")
    for name in NETWORKS:
        found = _train(name, "paper", "ours", 20 if gpu_name() else 1)
        cost = shown(found["seconds"] / found["steps"]), f"{found['step_gflop']:.0f}", f"{found['peak_gb']:.1f} GB"
        row(name, *cost, found["precision"], gpu_name() or "CPU", found["backend"])


def main_run(cohort: Path, out: Path) -> None:
    if out.exists():
        raise SystemExit(f"{out} holds an earlier run, whose cache would be timed. Remove it.")
    heading("Run", "In all", "Minutes:seconds by notebook")
    for title in ("From nothing", "Again"):
        whole = command(PROSTSEG, "run", "--data", cohort, "--profile", "cpu", "--main-only", "--out", out)
        entries = json.loads((out / "run.json").read_text())["notebooks"]
        parts = (f"{name[:2]} {e['seconds'] // 60:.0f}:{e['seconds'] % 60 // 1:02.0f}" for name, e in entries.items())
        row(title, whole, ", ".join(parts))


def growing_cohort(counts: tuple[int, ...] = (50, 500)) -> None:
    """On phantoms in files, since no real cohort of 500 is at hand."""
    heading("Command", "Cases", "In all", "A case")
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            cohort, out = Path(folder, "cohort"), Path(folder, "run")
            Parallel(-1)(delayed(_write_phantom)(cohort, index) for index in range(count))
            commands = {
                "check": [cohort, "-o", Path(folder, "sheet.png")],
                "run": ["--data", cohort, "--profile", "demo", "--main-only", "--out", out, "--set", *BRIEFLY],
                "evaluate": [out / "masks" / "cnn3d", cohort / "labels"],
                "segment": [cohort / "images", "-o", Path(folder, "masks")],
            }
            for name, arguments in commands.items():
                whole = command(PROSTSEG, name, *arguments)
                row(f"`{name}`", count, whole, shown(whole.seconds / count))


def _write_phantom(cohort: Path, index: int) -> None:
    for part, volume in zip(("images", "labels"), make_phantom(0, index), strict=True):
        write_volume(volume, cohort / part / f"Phantom{index:03d}.nii.gz")
