"""Each stage beside its peers, and whether their results agree."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from measure import command, heading, median_of, row, shown, side
from ours import n4
from scipy import ndimage

from prostseg_utils.data.files import read_volume
from prostseg_utils.metrics.scores import dice

PROSTSEG = Path(sys.executable).with_name("prostseg")
SIZES = ("small", "large")


@dataclass(frozen=True)
class Stage:
    """`gap` measures how far our result is from a peer's, in the words of `unit`, and may reach `most_gap`."""

    title: str
    peers: dict[str, str]
    gap: Callable[[np.ndarray, np.ndarray], float]
    unit: str
    most_gap: float


def largest(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.abs(np.subtract(a, b, dtype=float)).max())


def between_points(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.nanmean(np.linalg.norm(a - b, axis=1)))


def shading(a: np.ndarray, b: np.ndarray) -> float:
    """The spread of the log ratio, in tissue."""
    tissue = (b > np.percentile(b, 30)) & (a > 0)
    return float(np.log(a[tissue] / b[tissue]).std())


def not_nested(a: np.ndarray, b: np.ndarray) -> float:
    """The two stop at different ε, so one cluster should hold the other."""
    return float(((a & ~b).any(axis=1) & (b & ~a).any(axis=1)).mean())


STAGES = {
    "reading": Stage("Reading a NIfTI file", {"itk_reading": "SimpleITK"}, largest, "at most", 0),
    "n4": Stage("N4", {"itk_n4": "SimpleITK, shrunk 4× in-plane"}, shading, "in log gain", 0.25),
    "landmarks": Stage(
        "Mask → landmarks", {"alphashape_landmarks": "`alphashape`, rays on every triangle"}, between_points, "mm", 1.5
    ),
    "selection": Stage("Profile selection", {"dbscan_selection": "DBSCAN, bisecting ε"}, not_nested, "differ", 0.1),
    "asm": Stage("ASM search", {"loop_asm": "A loop over landmarks"}, between_points, "mm", 0.5),
    "closing": Stage("Closing", {"scipy_closing": "SciPy"}, largest, "at most", 0),
    # MedPy and MONAI measure between voxel centres and do not weight by area, so they may be a slice off.
    "metrics": Stage(
        "All metrics",
        {"deepmind_metrics": "`surface-distance`", "monai_metrics": "MONAI", "medpy_metrics": "MedPy"},
        largest,
        "mm at most",
        4,
    ),
    "warping": Stage("Warping a patch", {"scipy_warping": "SciPy"}, largest, "at most", 1e-3),
    "sliding": Stage("Sliding-window map", {"monai_sliding": "MONAI"}, largest, "at most", 0.05),
}


def compare_stages(inputs: Path, peers: Path, names: list[str]) -> bool:
    """True if every result agrees with its peers'."""
    heading("Stage", "Scan", "Ours", "Peer", "Its time", "Speed-up", "Difference")
    agreed = True
    for name, stage in ((name, STAGES[name]) for name in names if name in STAGES):
        for size in SIZES:
            ours = side(sys.executable, "ours.py", name, inputs / size)
            for task, peer in stage.peers.items():
                theirs = side(peers, "peers.py", task, inputs / size)
                gap = stage.gap(ours.output, theirs.output)
                agreed &= gap <= stage.most_gap
                verdict = f"{gap:.2g} {stage.unit}{'' if gap <= stage.most_gap else ': DISAGREES'}"
                row(stage.title, size, ours, peer, theirs, f"{theirs.seconds / ours.seconds:.1f}×", verdict)
    for size in SIZES if "reconstruction" in names else ():
        ours, label = side(sys.executable, "ours.py", "reconstruction", inputs / size), inputs / size / "label.nii.gz"
        row("Landmarks → mask", size, ours, "", "", "", f"Dice {dice(ours.output, read_volume(label).voxels > 0):.3f}")
    if "n4" in names:
        compare_known_fields(inputs, peers)
    return agreed


def compare_known_fields(inputs: Path, peers: Path) -> None:
    """What each N4 leaves of the phantoms' field, as the spread of its logarithm over the body."""
    errors: dict[str, list[float]] = {"Uncorrected": [], "SimpleITK": [], "Ours": [], "Ours, with 3 levels": []}
    for folder in sorted(inputs.glob("phantom*")):
        scan = read_volume(folder / "scan.nii.gz").voxels
        body, unbiased = ndimage.binary_erosion(scan > 0.1 * scan.mean()), scan / np.load(folder / "field.npy")
        results = scan, side(peers, "peers.py", "itk_n4", folder).output, n4(folder)(), n4(folder, levels=3)()
        for spreads, corrected in zip(errors.values(), results, strict=True):
            spreads.append(np.log(corrected[body] / unbiased[body]).std())
    heading("Phantoms", *errors)
    row("Field left", *(f"{np.mean(spreads):.3f}" for spreads in errors.values()))


def compare_segmenting(cohort: Path, inputs: Path, peers: Path) -> bool:
    """Whole processes. nnU-Net is untrained, so the check is of our mask against the label."""
    folders = {f"nnUNet_{part}": str(inputs / "nnunet" / part) for part in ("raw", "preprocessed", "results")}
    shutil.rmtree(inputs / "nnunet", ignore_errors=True)
    planned = command(peers, Path(__file__).with_name("nnunet_model.py"), cohort, environment=os.environ | folders)
    print(f"\nnnU-Net planned {int(planned.output.splitlines()[-1]) / 1e6:.1f} M parameters.")
    heading("Scan", "Command", "Function", "Dice", "nnU-Net", "Speed-up", "Without mirroring", "Speed-up")
    scores = []
    for size in SIZES:
        scan, label = inputs / size / "scan.nii.gz", read_volume(inputs / size / "label.nii.gz")
        with tempfile.TemporaryDirectory() as folder:
            ours = median_of([command(PROSTSEG, "segment", scan, "-o", Path(folder, str(n))) for n in range(5)])
            scores.append(dice(read_volume(Path(folder, "0", scan.name)).voxels > 0, label.voxels > 0))
            function = side(sys.executable, "ours.py", "segmenting", inputs / size)
            cells = [label.grid, ours, shown(function.seconds), f"{scores[-1]:.3f}"]
            shutil.copy(scan, Path(folder, "scan_0000.nii.gz"))
            predict = [peers.with_name("nnUNetv2_predict"), "-i", folder, "-d", 1, "-c", "3d_fullres", "-f", 0]
            for number, options in enumerate(([], ["--disable_tta"])):
                out = Path(folder, f"nnunet{number}")
                theirs = command(*predict, "-o", out, "-device", "cpu", *options, environment=os.environ | folders)
                assert read_volume(out / scan.name).grid.shape == label.grid.shape
                cells += [theirs, f"{theirs.seconds / ours.seconds:.0f}×"]
        row(*cells)
    print(f"\n`prostseg --help`: {shown(median_of([command(PROSTSEG, '--help') for _ in range(5)]).seconds)}")
    return min(scores) > 0.8
