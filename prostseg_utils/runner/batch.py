"""Segmenting many scans into one folder, without overwriting anything that is not ours."""

import hashlib
import os
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock

from prostseg_utils.data.cohort import PROMISE12_LABEL_SUFFIX
from prostseg_utils.data.io import SUFFIXES, read_volume, volume_files, volume_name, write_volume
from prostseg_utils.data.volume import Volume
from prostseg_utils.errors import InputError
from prostseg_utils.figures.preview import preview
from prostseg_utils.runner.methods import Method
from prostseg_utils.runner.volumes_table import read_rows, with_row
from prostseg_utils.segmenter.result import Segmentation

TABLE = "volumes.csv"
OWN_FOLDER = ".prostseg"
FILES = {"mask": "{}.nii.gz", "preview": "{}.png", "probability": "probability/{}.nii.gz", "surface": "{}.stl"}


def name_scans(paths: Sequence[Path]) -> dict[str, Path]:
    """Files, and the files in folders, by the name of their outputs. Namesakes also get their folders' names."""
    files = []
    for path in paths:
        found = volume_files(path) if path.is_dir() else {"": path}
        scans = [file for name, file in found.items() if not name.endswith(PROMISE12_LABEL_SUFFIX)]
        if not scans:
            raise InputError(f"{path} holds no scans. Formats: {', '.join(SUFFIXES)}.")
        files += scans
    files = list({os.path.abspath(file): file for file in files}.values())  # noqa: PTH100 (a link keeps its own name)
    counts = Counter(volume_name(file).casefold() for file in files)
    named: dict[str, Path] = {}
    for file in files:
        name = volume_name(file)
        if counts[name.casefold()] > 1:
            common = os.path.commonpath(
                [f.parent.resolve() for f in files if volume_name(f).casefold() == name.casefold()]
            )
            name = "_".join([*file.parent.resolve().relative_to(common).parts, name])
        if twin := next((path for other, path in named.items() if other.casefold() == name.casefold()), None):
            raise InputError(f"{twin} and {file} would both be written as '{name}'. Rename one.")
        named[name] = file
    return named


def segment_files(
    scans: dict[str, Path], method: Method, out: Path, extras: Sequence[str] = ()
) -> Iterator[tuple[str, Segmentation | InputError]]:
    """Write each scan's mask, preview, `extras` and row. A scan that fails gives its error, and the rest go on."""
    if out.resolve() in {path.parent.resolve() for path in scans.values()}:
        raise InputError(f"{out} holds the scans, and a mask takes its scan's name. Choose another -o.")
    read_rows(out / TABLE)  # a table that cannot be added to stops the command before any work
    for name, path in scans.items():
        try:
            image = read_volume(path)
            result = method(image)
            (out / OWN_FOLDER).mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=out / OWN_FOLDER) as aside:
                made = _write_files(image, result, name, extras, Path(aside))
                with FileLock(out / OWN_FOLDER / "lock"):
                    table = with_row(read_rows(out / TABLE), name, result)
                    Path(aside, TABLE).write_text(table, encoding="utf-8", newline="")
                    _move_in(made, name, _checksum(np.ascontiguousarray(image.voxels).data), out)
                    Path(aside, TABLE).replace(out / TABLE)
        except InputError as error:
            yield name, error
        else:
            yield name, result


def _write_files(
    image: Volume, result: Segmentation, name: str, extras: Sequence[str], folder: Path
) -> dict[str, Path]:
    kinds = ["mask", "preview", *(kind for kind in extras if kind != "surface" or result.gland.voxels.any())]
    paths = {kind: folder / FILES[kind].format(kind) for kind in kinds}
    write_volume(result.gland, paths["mask"])
    caption = f"{name}: {result.volume_ml:.1f} mL. Quality: {result.quality}. For research, not for clinical use."
    preview(image, result.gland, caption).save(paths["preview"], compress_level=1)
    if "probability" in paths:
        write_volume(result.gland_probability, paths["probability"])
    if "surface" in paths:
        result.surface().export(paths["surface"])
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
