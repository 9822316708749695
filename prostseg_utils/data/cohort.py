"""A cohort: its scans, which of them belong to one patient, and what is wrong with it."""

import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from prostseg_utils.data.duplicates import thumbnail, twins_within
from prostseg_utils.data.labels import read_mask
from prostseg_utils.data.layouts import Case, find_cases
from prostseg_utils.data.lazy import Deferred, Lazy
from prostseg_utils.data.scans import Scan, read_scan
from prostseg_utils.data.volume import Grid, Volume
from prostseg_utils.errors import InputError

# From third parties' lists: the challenge does not publish the sites.
PROMISE12_SITES = {
    f"Case{number:02d}": site
    for site, numbers in {
        "BIDMC": [0, *range(2, 13)],
        "Radboud": range(13, 26),
        "UCL": [1, *range(26, 38)],
        "Haukeland": range(38, 50),
    }.items()
    for number in numbers
}

Pair = tuple[Volume, Volume]
Checksum = Callable[[Pair], str]


@dataclass(frozen=True)
class Summary:
    """What stays in memory of a case."""

    grid: Grid
    gland_ml: float
    thumbnail: np.ndarray
    checksum: str


@dataclass
class Cohort:
    """All by case. `scans` pairs each image with its gland, and `groups` lists cases that a split may not part."""

    scans: Lazy[Pair] = field(default_factory=lambda: Lazy({}))
    summaries: dict[str, Summary] = field(default_factory=dict)
    cases: dict[str, Case] = field(default_factory=dict)
    groups: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def checksums(self) -> dict[str, str]:
        return {name: summary.checksum for name, summary in self.summaries.items()}

    @property
    def thumbnails(self) -> dict[str, np.ndarray]:
        return {name: summary.thumbnail for name, summary in self.summaries.items()}

    @property
    def given_sites(self) -> dict[str, str]:
        return {name: case.site for name, case in self.cases.items() if case.site}

    @property
    def sites(self) -> dict[str, str]:
        known = self.given_sites or (PROMISE12_SITES if self.scans.keys() == PROMISE12_SITES.keys() else {})
        return {name: known.get(name, "unknown") for name in self.scans}

    @property
    def roles(self) -> dict[str, str]:
        """Empty unless the cohort's CSV has a split."""
        return {name: case.role for name, case in self.cases.items() if case.role}


def read_cohort(path: Path, checksum: Checksum | None = None) -> Cohort:
    """A cohort that can be used, or one error that names every problem."""
    cohort = survey_cohort(path, checksum)
    if cohort.problems:
        raise InputError("The cohort cannot be used:\n  " + "\n  ".join(cohort.problems))
    return cohort


def survey_cohort(path: Path, checksum: Checksum | None = None) -> Cohort:
    """The cases that can be read, and the problems of the others."""
    listing = find_cases(path)
    cohort, dicom_ids = Cohort(notes=listing.notes, problems=listing.problems), {}
    by_choice: dict[str, list[str]] = {}
    with ThreadPoolExecutor(4) as pool:
        for read in pool.map(partial(_survey_case, checksum=checksum), listing.cases):
            if isinstance(read, str):
                cohort.problems.append(read)
                continue
            case, summary, choice, dicom_id = read
            cohort.cases[case.name], cohort.summaries[case.name] = case, summary
            dicom_ids[case.name] = dicom_id
            by_choice.setdefault(choice, []).append(case.name)
    cohort.scans = Lazy({name: Deferred(_read_pair, (case,)) for name, case in cohort.cases.items()})
    cohort.notes += [f"Took {choice} for {', '.join(names)}." for choice, names in by_choice.items() if choice]
    patients = {name: case.patient for name, case in cohort.cases.items()}
    # An anonymiser may have given everyone the same ID. A full `patient` column overrules the IDs.
    trusted = len(set(dicom_ids.values())) > 1 and not all(patients.values())
    _group(cohort, _of_one_patient(patients) + (_of_one_patient(dicom_ids) if trusted else []))
    return cohort


def summarise_case(pair: Pair, checksum: Checksum | None) -> Summary:
    image, label = pair
    return Summary(image.grid, label.volume_ml, thumbnail(image), checksum(pair) if checksum else "")


def describe_cases(cohort: Cohort, sites: dict[str, str]) -> list[dict[str, Any]]:
    return [
        {"case": name, "site": sites[name], "grid": str(summary.grid), "gland_ml": round(summary.gland_ml, 1)}
        for name, summary in cohort.summaries.items()
    ]


def _read(case: Case) -> tuple[Scan, Volume]:
    scan = read_scan(case.image_path, case.series or None)
    return scan, read_mask(case.label_path, on=scan.image.grid)


def _read_pair(case: Case) -> Pair:
    scan, label = _read(case)
    return scan.image, label


def _survey_case(case: Case, checksum: Checksum | None) -> tuple[Case, Summary, str, str] | str:
    """The case, its summary, the series taken and its patient's ID; or else its problem."""
    try:
        scan, label = _read(case)
    except InputError as error:
        return str(error)
    if scan.image.voxels.min() == scan.image.voxels.max():
        return f"{case.image_path} is blank. Replace it or take the case out."
    if label.voxels.mean() > 0.5:
        return f"{case.label_path} covers most of the scan. Are image and label swapped?"
    if not label.voxels.any():
        return f"{case.label_path} is empty. Label the gland or take the case out."
    # Exports name folders after patients, and a case's name goes into figures and reports.
    if scan.dicom and scan.dicom.names_the_patient(case.name):
        digest = hashlib.sha256(case.name.encode() + scan.image.voxels.tobytes()).hexdigest()
        case = replace(case, name=f"case-{digest[:8]}")
    return case, summarise_case((scan.image, label), checksum), scan.choice, scan.dicom.patient_id if scan.dicom else ""


def _of_one_patient(patients: dict[str, str]) -> list[tuple[str, str]]:
    by_patient: dict[str, list[str]] = {}
    for name, patient in patients.items():
        if patient:
            by_patient.setdefault(patient.casefold(), []).append(name)
    return [pair for names in by_patient.values() for pair in pairwise(names)]


def _group(cohort: Cohort, of_one_patient: list[tuple[str, str]]) -> None:
    links = dict.fromkeys(of_one_patient, "from one patient")
    links |= dict.fromkeys(twins_within(cohort.thumbnails), "the same scan")
    together = DisjointSet(cohort.scans)
    for (first, second), reason in links.items():
        together.merge(first, second)
        roles = [cohort.cases[name].role for name in (first, second)]
        if roles[0] == roles[1]:
            cohort.notes.append(f"{first} and {second} are {reason}, so every split keeps them together.")
        else:
            cohort.problems.append(
                f"{first} ({roles[0]}) and {second} ({roles[1]}) are {reason}. Give both the same split."
            )
    cohort.groups = sorted(sorted(group) for group in together.subsets() if len(group) > 1)
