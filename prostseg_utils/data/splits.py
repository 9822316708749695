"""Seeded splits by patient, stratified by site."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prostseg_utils.errors import InputError

LEAST_PATIENTS = 6
Groups = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Split:
    train: list[str]
    validation: list[str]
    test: list[str]

    def role(self, case: str) -> str:
        return "train" if case in self.train else "validation" if case in self.validation else "test"


def make_splits(
    sites: dict[str, str], parts: int, validation_fraction: float, seed: int, groups: Groups = ()
) -> list[Split]:
    """`parts` splits whose test sets cover every case once. The cases of each of the `groups` stay together.

    `validation_fraction` is taken from the cases that are left. Four parts and a fifth give the
    thesis's 60/15/25%; ten parts give the paper's cross-validation.
    """
    rng = np.random.default_rng(seed)
    dealt, needed = _deal(sites, groups, rng), max(parts, LEAST_PATIENTS)
    if len(dealt) < needed:
        fewer = f", or --set patchwise.folds (or segmenter.folds, or split.rotations) to {len(dealt)}"
        raise InputError(
            f"{len(dealt)} patients are too few to split {parts} ways: {needed} are needed. "
            f"Add cases{fewer if len(dealt) >= LEAST_PATIENTS else ''}."
        )
    tests = [dealt[part::parts] for part in range(parts)]
    return [_hold_out([p for p in dealt if p not in test], test, validation_fraction, rng) for test in tests]


def given_split(
    roles: dict[str, str], sites: dict[str, str], validation_fraction: float, seed: int, groups: Groups = ()
) -> Split:
    """The user's own split. If it has no validation cases, they are taken from its training cases."""
    rng = np.random.default_rng(seed)
    dealt = _deal(sites, groups, rng)
    train, validation, test = ([p for p in dealt if roles[p[0]] == role] for role in ("train", "validation", "test"))
    needed = 3 if validation else 4
    if not test or len(train) < needed:
        raise InputError(
            f"The cohort's split has {len(train)} training and {len(test)} test patients, which is too few: "
            f"give at least {needed} and 1, or leave the `split` column out."
        )
    if validation:
        return Split(_cases(train), _cases(validation), _cases(test))
    return _hold_out(train, test, validation_fraction, rng)


def _deal(sites: dict[str, str], groups: Groups, rng: np.random.Generator) -> list[Sequence[str]]:
    """Each patient's cases. Dealing from a list that is shuffled within each site gives every hand its share."""
    grouped = {case for group in groups for case in group}
    patients = sorted([*(sorted(group) for group in groups), *([case] for case in sites if case not in grouped)])
    return sorted((patients[index] for index in rng.permutation(len(patients))), key=lambda cases: sites[cases[0]])


def _hold_out(rest: Groups, test: Groups, validation_fraction: float, rng: np.random.Generator) -> Split:
    count = min(max(1, round(len(rest) * validation_fraction)), len(rest) - 2)
    validation = [rest[int(pick)] for pick in (np.arange(count) + rng.random()) * len(rest) / count]
    return Split(_cases([patient for patient in rest if patient not in validation]), _cases(validation), _cases(test))


def _cases(patients: Groups) -> list[str]:
    return sorted(case for patient in patients for case in patient)
