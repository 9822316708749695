"""Segmenting many scans into one folder, without overwriting anything that is not ours."""

import hashlib
import os
import tempfile
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from prostseg_utils.data.folders import Named, find_scans
from prostseg_utils.data.io import volume_suffix, write_volume
from prostseg_utils.data.scans import Scan, read_scan
from prostseg_utils.errors import InputError, explain
from prostseg_utils.figures.preview import preview
from prostseg_utils.runner.methods import Method
from prostseg_utils.runner.volumes_table import Finding, read_rows, with_row
from prostseg_utils.segmenter.result import Segmentation

TABLE = "volumes.csv"
OWN_FOLDER = ".prostseg"
FILES = {
    "mask": "{}.nii.gz",
    "preview": "{}.png",
    "probability": "probability/{}.nii.gz",
    "surface": "{}.stl",
    "dicom-seg": "{}.dcm",
}
# Runs a job on each row of arguments, and gives the results in order.
Spread = Callable[[Callable[..., Any], list[tuple[Any, ...]]], Iterator[Any]]


@dataclass(frozen=True)
class _Made:
    finding: Finding
    files: dict[str, bytes]
    scan_checksum: str


def name_scans(paths: Sequence[Path]) -> dict[str, Path]:
    """Files, and the scans in folders, by the name of their outputs."""
    namesakes: dict[str, Named] = {}
    for name, path in {_absolute(path): (name, path) for given in paths for name, path in find_scans(given)}.values():
        namesakes.setdefault(_on_any_disk(name), []).append((name, path))
    named: dict[str, tuple[str, Path]] = {}
    for name, path in (scan for group in namesakes.values() for scan in _told_apart(group)):
        if twin := named.get(_on_any_disk(name)):
            raise InputError(f"{twin[1]} and {path} would both be written as '{name}'. Rename one.")
        named[_on_any_disk(name)] = name, path
    return dict(named.values())


def segment_files(
    scans: dict[str, Path],
    method: Method,
    out: Path,
    extras: Sequence[str] = (),
    series: str | None = None,
    spread: Spread | None = None,
) -> Iterator[tuple[str, Finding | InputError]]:
    """Write each scan's mask, preview, `extras` and row. A scan that fails gives its error, and the rest go on.

    With `spread`, other processes segment the scans. Only this one writes to `out`.
    """
    if out.resolve() in {(path.parent if volume_suffix(path) else path).resolve() for path in scans.values()}:
        raise InputError(f"{out} holds the scans, and a mask takes its scan's name. Choose another -o.")
    if "dicom-seg" in extras and not find_spec("highdicom"):
        raise InputError('--dicom-seg needs highdicom. In the project\'s folder, run: pip install ".[dicom]"')
    read_rows(out / TABLE)  # a table that cannot be added to stops the command before any work
    job = partial(_segment, method, extras, series)
    results = spread(job, [(path.absolute(),) for path in scans.values()]) if spread else map(job, scans.values())
    for (name, path), made in zip(scans.items(), results, strict=True):
        try:
            outcome = made if isinstance(made, InputError) else _save(made, name, out)
        except Exception as error:
            outcome = _failure(path, error)
        yield name, outcome


def _segment(method: Method, extras: Sequence[str], series: str | None, path: Path) -> _Made | InputError:
    try:
        scan = read_scan(path, series)
        if "dicom-seg" in extras and not scan.dicom:
            raise InputError(f"{path} is not DICOM, so a SEG has no study to join. Leave out --dicom-seg.")
        result = method(scan.image)
        with tempfile.TemporaryDirectory() as folder:
            files = {kind: file.read_bytes() for kind, file in _write_files(scan, result, extras, Path(folder)).items()}
    except Exception as error:
        return _failure(path, error)
    finding = Finding(result.volume_ml, result.diameters_mm, result.quality, scan.choice)
    return _Made(finding, files, _checksum(np.ascontiguousarray(scan.image.voxels).data))


def _failure(path: Path, error: Exception) -> InputError:
    return error if isinstance(error, InputError) else InputError(f"Could not finish {path}: {explain(error)}")


def _told_apart(namesakes: Named) -> Named:
    """Namesakes get their folders' names too, and those of one folder their suffixes."""
    folders = [_absolute(path).parent for _, path in namesakes]
    common = os.path.commonpath(folders)
    named = []
    for (name, path), folder in zip(namesakes, folders, strict=True):
        suffix = path.name.removeprefix(name) if folders.count(folder) > 1 else ""
        named.append(("_".join([*folder.relative_to(common).parts, name]) + suffix.replace(".", "_"), path))
    return named


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)


def _on_any_disk(name: str) -> str:
    """Some file systems do not tell cases apart, or the two ways to spell an accent."""
    return unicodedata.normalize("NFC", name).casefold()


def _save(made: _Made, name: str, out: Path) -> Finding:
    (out / OWN_FOLDER).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out / OWN_FOLDER) as aside:
        for kind, content in made.files.items():
            Path(aside, kind).write_bytes(content)
        with FileLock(out / OWN_FOLDER / "lock"):
            table = with_row(read_rows(out / TABLE), name, made.finding)
            Path(aside, TABLE).write_text(table, encoding="utf-8", newline="")
            _move_in({kind: Path(aside, kind) for kind in made.files}, name, made.scan_checksum, out)
            Path(aside, TABLE).replace(out / TABLE)
    return made.finding


def _write_files(scan: Scan, result: Segmentation, extras: Sequence[str], folder: Path) -> dict[str, Path]:
    kinds = ["mask", "preview", *(kind for kind in extras if kind != "surface" or result.gland.voxels.any())]
    paths = {kind: folder / FILES[kind].format(kind) for kind in kinds}
    write_volume(result.gland, paths["mask"])
    # Without the scan's name, which is often the patient's.
    caption = f"{result.volume_ml:.1f} mL. Quality: {result.quality}. For research, not for clinical use."
    preview(scan.image, result.gland, caption).save(paths["preview"], compress_level=1)
    if "probability" in paths:
        write_volume(result.gland_probability, paths["probability"])
    if "surface" in paths:
        result.surface().export(paths["surface"])
    if "dicom-seg" in paths and scan.dicom:
        from prostseg_utils.data.dicom.seg import write_seg

        write_seg(result.gland, scan.dicom, paths["dicom-seg"])
    return paths


def _move_in(made: dict[str, Path], name: str, scan_checksum: str, out: Path) -> None:
    """A file is replaced only if it is, byte for byte, one that we wrote for this scan."""
    ledger = out / OWN_FOLDER / scan_checksum
    ours = ledger.read_text().split() if ledger.exists() else []
    targets = {kind: out / pattern.format(name) for kind, pattern in FILES.items()}
    old = {kind: _checksum(target.read_bytes()) for kind, target in targets.items() if target.exists()}
    new = {kind: _checksum(path.read_bytes()) for kind, path in made.items()}
    if taken := [str(targets[kind]) for kind in new if kind in old and old[kind] not in ours]:
        raise InputError(
            f"Not overwriting {', '.join(taken)}: edited since, or not prostseg's result for this scan. "
            "Move it, or choose another -o."
        )
    with ledger.open("a") as file:
        file.writelines(f"\n{checksum}" for checksum in new.values())
    for kind, target in targets.items():
        if kind in made:
            target.parent.mkdir(exist_ok=True)
            made[kind].replace(target)
        elif old.get(kind) in ours and old.get("mask") != new["mask"]:
            target.unlink()  # it belongs to the mask that was just replaced


def _checksum(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
