"""The ways that cohorts are laid out on disk. Nothing here reads a voxel."""

import os
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from prostseg_utils.data import folders
from prostseg_utils.data.dicom.listing import walk
from prostseg_utils.data.folders import Named
from prostseg_utils.data.io import SUFFIXES
from prostseg_utils.data.organs import LESION
from prostseg_utils.data.text import read_table
from prostseg_utils.errors import InputError

LIST_FILE = "cohort.csv"
COLUMNS = ("image", "label", "case", "patient", "site", "split", "series")
PATIENT_COLUMN = re.compile(r"(patient|subject)[\W_]*(id|no|number)?", re.IGNORECASE)
ROLES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
ROLES |= dict.fromkeys(("validation", "valid", "val"), "validation")


@dataclass(frozen=True)
class Case:
    """What follows the paths is empty unless a CSV gives it."""

    name: str
    image_path: Path
    label_path: Path
    patient: str = ""
    site: str = ""
    role: str = ""
    series: str = ""


@dataclass
class Listing:
    """`notes` say what was passed over."""

    cases: list[Case] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def find_cases(path: Path) -> Listing:
    """A cohort's cases by name, and the problems with the rest of its files."""
    if path.is_file() and path.suffix.lower() in (".csv", ".tsv", ".txt"):
        listing = _from_list(path)
    elif path.is_dir():
        listing = _from_folder(path)
    else:
        raise InputError(
            f"{path} is not a folder or a CSV file. Give a cohort, unzipped, or 'promise12' or 'phantoms'."
        )
    if not listing.cases and not listing.problems:
        raise InputError(
            f"{path} holds no scans. Expected images/ and labels/ with files of the same names, imagesTr/ and "
            f"labelsTr/, CaseNN.mhd beside CaseNN_segmentation.mhd, a folder for each patient, or a {LIST_FILE}. "
            f"Formats: DICOM, {', '.join(SUFFIXES)}."
        )
    listing.cases.sort(key=lambda case: case.name)
    return listing


def pair_masks(predicted: Path, reference: Path) -> dict[str, tuple[Path, Path]]:
    """Two files, or two folders' files of the same names. None may go unscored."""
    for path in (predicted, reference):
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
    if predicted.is_dir() != reference.is_dir():
        raise InputError(f"Give two files or two folders, not one of each: {predicted}, {reference}.")
    if not predicted.is_dir():
        return {folders.source_name(predicted): (predicted, reference)}
    listing = _pair(folders.label_files(predicted), folders.label_files(reference), "prediction", "reference")
    cases, problems = listing.cases, listing.problems
    if problems or not cases:
        raise InputError("\n  ".join(problems) or f"{predicted} holds no masks. Formats: {', '.join(SUFFIXES)}.")
    return {case.name: (case.image_path, case.label_path) for case in sorted(cases, key=lambda case: case.name)}


def _from_folder(folder: Path) -> Listing:
    inside = {path.name.lower(): path for path in folders.children(folder)}
    if LIST_FILE in inside:
        return _from_list(inside[LIST_FILE])
    for ending in ("", "tr"):
        if (images := inside.get(f"images{ending}")) and images.is_dir():
            dicom = [(path.name, path) for path in folders.children(images) if folders.holds_dicom(path)]
            labels = inside.get(f"labels{ending}")
            return _pair(folders.scan_files(images) + dicom, folders.label_files(labels) if labels else [])
    files, patients = folders.volume_files(inside.values()), [path for path in inside.values() if path.is_dir()]
    labels_beside = [(folders.LABEL_ENDING.sub("", name), path) for name, path in files if folders.is_label(name)]
    if labels_beside or not patients:
        listing = _pair([(name, path) for name, path in files if not folders.is_label(name)], labels_beside)
        passed = patients
    else:
        found = {patient: _from_patient(patient) for patient in patients}
        cases = [item for item in found.values() if isinstance(item, Case)]
        listing = Listing(cases, [item for item in found.values() if isinstance(item, str)])
        passed = [patient for patient, item in found.items() if item is None] + [path for _, path in files]
    if passed:
        listing.notes.append(f"Not taken as cases: {', '.join(path.name for path in passed)}.")
    return listing


def _from_patient(folder: Path) -> Case | str | None:
    """The case, or its problem. None for a folder of other things."""
    files = [file for files in walk(folder) for file in files]
    if any(file.name == "run.json" for file in files):  # outputs/, when the cohort is the working folder
        return None
    volumes = [pair for pair in folders.volume_files(files) if not re.search(LESION, pair[0], re.IGNORECASE)]
    labels = [path for name, path in volumes if re.search("seg|label|mask", name, re.IGNORECASE)]
    unmarked = [path for _, path in volumes if path not in labels]
    if dicom := [folder] if folders.holds_dicom(folder) else [path for _, path in folders.zip_files(files)]:
        images, labels = dicom, labels or unmarked
    else:
        images = [path for path in unmarked if "t2" in path.name.lower()] or unmarked
    if not images and not labels:
        return None
    for kind, paths in (("scan", images), ("label", labels)):
        if len(paths) != 1:
            names = f" ({', '.join(path.name for path in paths)})" if paths else ""
            return (
                f"{folder} holds {len(paths) or 'no'} {kind}s{names}. Keep one scan, and one label with 'label', "
                "'seg' or 'mask' in its name, or list the cases in a CSV."
            )
    return Case(folder.name, images[0], labels[0])


def _pair(images: Named, labels: Named, image_kind: str = "image", label_kind: str = "label") -> Listing:
    """A name may differ by a label's ending, or by how a system spells its accents."""
    by_name: dict[str, tuple[list[Path], list[Path]]] = {}
    names: dict[str, str] = {}
    for side, named in enumerate((images, labels)):
        for name, path in named:
            key = unicodedata.normalize("NFC", folders.LABEL_ENDING.sub("", name) or name)
            by_name.setdefault(key, ([], []))[side].append(path)
            names.setdefault(key, name)
    cases, problems = [], []
    for key, (ours, theirs) in by_name.items():
        if repeated := next((paths for paths in (ours, theirs) if len(paths) > 1), None):
            problems.append(f"{' and '.join(map(str, repeated))} both hold '{key}'. Keep one of them.")
        elif not ours or not theirs:
            lone, lacking = (*ours, label_kind) if ours else (*theirs, image_kind)
            problems.append(f"{lone} has no {lacking} of the same name. Add one, or take it out.")
        else:
            cases.append(Case(names[key], ours[0], theirs[0]))
    return Listing(cases, problems)


def _from_list(path: Path) -> Listing:
    """Paths are relative to the file."""
    rows = read_table(path, COLUMNS[:2], COLUMNS[2:])
    header = next(iter(rows.values()), {})
    patient_column = "patient" if "patient" in header else next(filter(PATIENT_COLUMN.fullmatch, header), "")
    unused = [column for column in header if column not in (*COLUMNS, patient_column)]
    files = {line: [_typed_path(row[column], path.parent) for column in COLUMNS[:2]] for line, row in rows.items()}
    names = {line: row.get("case") or folders.source_name(files[line][0]) for line, row in rows.items()}
    counts = Counter(name.casefold() for name in names.values())
    cases, problems = [], []
    taken: dict[str, int] = {}
    for line, row in rows.items():
        name, role = names[line], row.get("split", "").lower()
        if counts[name.casefold()] > 1 and not row.get("case"):  # p1/t2.nii, p2/t2.nii
            name = f"{files[line][0].parent.name}_{name}"
        faults = {
            "it needs both an image and a label": not row["image"] or not row["label"],
            f"split is '{role}'. Write train, validation or test, in every row or in none": (
                role not in ROLES and any(other.get("split") for other in rows.values())
            ),
            f"'{name}' cannot be a file's name. Change its `case`": re.search(r'^\.|[/\\:*?"<>|\x00-\x1f]', name),
            f"line {taken.get(name.casefold())} is also '{name}'. Tell them apart in a `case` column": (
                taken.setdefault(name.casefold(), line) != line
            ),
        }
        if fault := next((words for words, found in faults.items() if found), None):
            problems.append(f"{path}, line {line}: {fault}.")
        else:
            patient, site, series = (row.get(column, "") for column in (patient_column, "site", "series"))
            cases.append(Case(name, files[line][0], files[line][1], patient, site, ROLES.get(role, ""), series))
    return Listing(cases, problems, [f"Columns of {path} that are not used: {', '.join(unused)}."] if unused else [])


def _typed_path(text: str, folder: Path) -> Path:
    return folder / os.path.expanduser(text.replace("\\", "/"))  # noqa: PTH111 (Path's fails on a name like ~a.nii)
