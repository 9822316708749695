"""Which of a folder's files are scans and which are labels, and what each is called."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from prostseg_utils.data.dataset_json import channel_names, t2_channel
from prostseg_utils.data.dicom.listing import is_hidden, may_be_dicom, walk
from prostseg_utils.data.io import volume_suffix

LABEL_ENDING = re.compile(r"(^|[\W_])(seg|segmentation|label|labels|mask)$", re.IGNORECASE)
LABEL_FOLDER = re.compile(r"(labels?|masks?)(tr|ts)?", re.IGNORECASE)
RESULT_MARKS = (".prostseg", "run.json")
Named = list[tuple[str, Path]]


def source_name(path: Path) -> str:
    """A file's name without its suffix, or a folder's name."""
    name = Path(os.path.abspath(path)).name  # noqa: PTH100 (a link keeps its own name)
    if path.is_dir():
        return name.strip()
    suffix = volume_suffix(path) or (path.suffix if path.suffix.lower() in (".zip", ".dcm") else "")
    return name[: len(name) - len(suffix)].strip()


def children(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not is_hidden(path.name))


def volume_files(paths: Iterable[Path]) -> Named:
    return [(source_name(path), path) for path in paths if volume_suffix(path) and not path.is_dir()]


def zip_files(paths: Iterable[Path]) -> Named:
    return [(source_name(path), path) for path in paths if path.suffix.lower() == ".zip" and not path.is_dir()]


def is_label(name: str) -> bool:
    return bool(LABEL_ENDING.search(name))


def holds_dicom(folder: Path) -> bool:
    return any(may_be_dicom(file) for files in walk(folder) for file in files)


def scan_files(folder: Path) -> Named:
    """The folder's own volumes and zips. Where nnU-Net keeps a file for each channel, only the T2's."""
    files = volume_files(children(folder))
    numbers = [int(name[-4:]) if re.search(r"._\d{4}$", name) else None for name, _ in files]
    if files and None not in numbers and set(numbers) <= (channels := channel_names(folder)).keys():
        t2 = t2_channel(channels, folder)
        files = [(name[:-5], path) for (name, path), number in zip(files, numbers, strict=True) if number == t2]
    return files + zip_files(children(folder))


def label_files(folder: Path) -> Named:
    """By their cases' names. Where `a_segmentation` lies beside `a`, as in PROMISE12, `a` is the image."""
    files = volume_files(children(folder))
    marked = [(LABEL_ENDING.sub("", name) or name, path) for name, path in files if is_label(name)]
    cases = {name for name, _ in marked}
    return marked + [(name, path) for name, path in files if not is_label(name) and name not in cases]


def find_scans(path: Path) -> Named:
    """The scans that a path stands for. If it holds none, itself, so that reading it says why."""
    if not path.is_dir():
        return [(source_name(path), path)]
    studies = _studies(path)
    return studies + _top_files(path, [folder for _, folder in studies]) or [(source_name(path), path)]


def _top_files(root: Path, studies: list[Path]) -> Named:
    """A folder's own scans, or if it has none, those of the folders under it, but for labels and results.

    What lies among a study's DICOM is its label or a conversion of it.
    """
    found: Named = []
    taken: list[Path] = []
    for folder in dict.fromkeys([root, *(files[0].parent for files in walk(root) if files)]):
        if folder != root and any(folder.is_relative_to(above) for above in (*taken, *studies)):
            continue
        files = [(name, file) for name, file in scan_files(folder) if not is_label(name)]
        other = folder != root and (
            LABEL_FOLDER.fullmatch(folder.name) or any((folder / mark).exists() for mark in RESULT_MARKS)
        )
        taken += [folder] if files or other else []
        found += [] if other else files
    return found


def _studies(root: Path) -> Named:
    """For each DICOM study, the highest folder that holds no other. A folder's first image speaks for it."""
    if not holds_dicom(root):
        return []
    from prostseg_utils.data.dicom.series import study_uid

    study_in = {files[0].parent.relative_to(root): uid for files in walk(root) if (uid := study_uid(files))}
    studies_under: dict[Path, set[str]] = {}
    for folder, uid in study_in.items():
        for above in (folder, *folder.parents):
            studies_under.setdefault(above, set()).add(uid)
    tops = [
        next((f for f in (*folder.parents[::-1], folder) if len(studies_under[f]) == 1), folder) for folder in study_in
    ]
    return [("_".join(top.parts) or source_name(root), root / top) for top in dict.fromkeys(tops)]
