from collections import Counter

import numpy as np
import pytest

from prostseg_utils.data.cohort import PROMISE12_SITES
from prostseg_utils.data.splits import given_split, make_splits
from prostseg_utils.errors import InputError


def test_sixty_scans_split_as_in_the_thesis():
    split = make_splits({f"p{i}": "one" for i in range(60)}, 4, 0.2, seed=0)[0]
    assert (len(split.train), len(split.validation), len(split.test)) == (36, 9, 15)


@pytest.mark.parametrize("seed", range(20))
def test_each_case_has_one_role_and_is_tested_once(seed):
    rng = np.random.default_rng(seed)
    sites = {f"p{i}": str(rng.integers(3)) for i in range(rng.integers(10, 70))}
    splits = make_splits(sites, int(rng.integers(2, 11)), 0.2, seed)
    assert sorted(case for split in splits for case in split.test) == sorted(sites)
    for split in splits:
        assert sorted(split.train + split.validation + split.test) == sorted(sites)
        assert split.train and split.validation and split.test


def test_sites_are_shared_out_and_listing_order_does_not_matter():
    splits = make_splits(PROMISE12_SITES, 4, 0.2, seed=0)
    for split in splits:
        assert set(Counter(PROMISE12_SITES[case] for case in split.test).values()) <= {3, 4}
        assert len({PROMISE12_SITES[case] for case in split.validation}) == 4
    assert splits == make_splits(dict(reversed(PROMISE12_SITES.items())), 4, 0.2, seed=0)
    assert splits != make_splits(PROMISE12_SITES, 4, 0.2, seed=1)


@pytest.mark.parametrize("seed", range(10))
def test_a_group_is_never_parted(seed):
    sites = {f"p{i}": str(i % 3) for i in range(24)}
    names = np.random.default_rng(seed).permutation(list(sites)).tolist()
    groups = [names[:2], names[2:5], names[5:7]]
    roles = {name: "test" if name in names[5:10] else "train" for name in sites}
    given = given_split(roles, sites, 0.4, seed, groups)
    assert given.test == sorted(names[5:10]) and given.validation
    for split in (given, *make_splits(sites, 5, 0.2, seed, groups)):
        assert sorted(split.train + split.validation + split.test) == sorted(sites)
        assert all(len({split.role(case) for case in group}) == 1 for group in groups)


def test_too_few_cases():
    with pytest.raises(InputError, match="8 patients are too few to split 10 ways"):
        make_splits(dict.fromkeys("abcdefgh", "one"), 10, 0.2, seed=0)
