"""Seeded splits by patient, stratified by site. They depend on names and sites, never on voxels."""

from dataclasses import dataclass

import numpy as np

from prostseg_utils.errors import InputError


@dataclass(frozen=True)
class Split:
    train: list[str]
    validation: list[str]
    test: list[str]

    def role(self, case: str) -> str:
        return "train" if case in self.train else "validation" if case in self.validation else "test"


def make_splits(sites: dict[str, str], parts: int, validation_fraction: float, seed: int) -> list[Split]:
    """`parts` splits whose test sets cover every case once.

    `validation_fraction` is taken from the cases that are left. Four parts and a fifth give the
    thesis's 60/15/25%; ten parts give the paper's cross-validation.
    """
    needed = max(parts, 6)
    if len(sites) < needed:
        remedy = (
            f" Add cases, or --set patchwise.folds (or segmenter.folds, or split.rotations) to {len(sites)}."
            if len(sites) >= 6
            else ""
        )
        raise InputError(f"{len(sites)} cases are too few to split {parts} ways: {needed} are needed.{remedy}")
    rng = np.random.default_rng(seed)
    # Dealing from a list that is shuffled within each site gives every hand its share of each.
    dealt = sorted(rng.permutation(sorted(sites)).tolist(), key=lambda case: sites[case])
    splits = []
    for part in range(parts):
        test = dealt[part::parts]
        rest = [case for case in dealt if case not in test]
        count = min(max(1, round(len(rest) * validation_fraction)), len(rest) - 2)
        picks = (np.arange(count) + rng.random()) * len(rest) / count
        validation = [rest[int(pick)] for pick in picks]
        splits.append(Split(sorted(set(rest) - set(validation)), sorted(validation), sorted(test)))
    return splits
