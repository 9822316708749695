"""A cohort in memory: its scans, which of them belong to one patient, and what is wrong with it."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from scipy.cluster.hierarchy import DisjointSet

from prostseg_utils.data.duplicates import twins_within
from prostseg_utils.data.labels import read_mask
from prostseg_utils.data.layouts import Case, find_cases
from prostseg_utils.data.scans import read_scan
from prostseg_utils.data.volume import Volume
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


@dataclass
class Cohort:
    """All by case. `scans` pairs each image with its gland, and `groups` lists cases that a split may not part."""

    scans: dict[str, tuple[Volume, Volume]] = field(default_factory=dict)
    cases: dict[str, Case] = field(default_factory=dict)
    groups: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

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


def read_cohort(path: Path) -> Cohort:
    """A cohort that can be used, or one error that names every problem."""
    cohort = survey_cohort(path)
    if cohort.problems:
        raise InputError("The cohort cannot be used:\n  " + "\n  ".join(cohort.problems))
    return cohort


def survey_cohort(path: Path) -> Cohort:
    """The cases that can be read, and the problems of the others."""
    listing = find_cases(path)
    cohort, dicom_ids = Cohort(notes=listing.notes, problems=listing.problems), {}
    by_choice: dict[str, list[str]] = {}
    with ThreadPoolExecutor(4) as pool:
        for read in pool.map(_read_case, listing.cases):
            if isinstance(read, str):
                cohort.problems.append(read)
                continue
            case, pair, choice, dicom_id = read
            cohort.cases[case.name], cohort.scans[case.name] = case, pair
            dicom_ids[case.name] = dicom_id
            by_choice.setdefault(choice, []).append(case.name)
    cohort.notes += [f"Took {choice} for {', '.join(names)}." for choice, names in by_choice.items() if choice]
    patients = {name: case.patient for name, case in cohort.cases.items()}
    # An anonymiser may have given everyone the same ID. A full `patient` column overrules the IDs.
    trusted = len(set(dicom_ids.values())) > 1 and not all(patients.values())
    _group(cohort, _of_one_patient(patients) + (_of_one_patient(dicom_ids) if trusted else []))
    return cohort


def describe_cases(labels: dict[str, Volume], sites: dict[str, str]) -> list[dict[str, Any]]:
    return [
        {"case": name, "site": sites[name], "grid": str(label.grid), "gland_ml": round(label.volume_ml, 1)}
        for name, label in labels.items()
    ]


def _read_case(case: Case) -> tuple[Case, tuple[Volume, Volume], str, str] | str:
    """The case, its image and gland, the series taken and its patient's ID; or else its problem."""
    try:
        scan = read_scan(case.image_path, case.series or None)
        label = read_mask(case.label_path, on=scan.image.grid)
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
    return case, (scan.image, label), scan.choice, scan.dicom.patient_id if scan.dicom else ""


def _of_one_patient(patients: dict[str, str]) -> list[tuple[str, str]]:
    by_patient: dict[str, list[str]] = {}
    for name, patient in patients.items():
        if patient:
            by_patient.setdefault(patient.casefold(), []).append(name)
    return [pair for names in by_patient.values() for pair in pairwise(names)]


def _group(cohort: Cohort, of_one_patient: list[tuple[str, str]]) -> None:
    links = dict.fromkeys(of_one_patient, "from one patient")
    links |= dict.fromkeys(twins_within({name: image for name, (image, _) in cohort.scans.items()}), "the same scan")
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
