import json
import os

import numpy as np
import pytest
from support import small_scan

from prostseg_utils.runner.fingerprint import fingerprint
from prostseg_utils.runner.storing import MISSING, load, store


def random_value(rng, depth=0):
    leaves = [None, True, -3, 2**70, rng.normal(), float("nan"), "é", b"\0\xff", b"", np.float32(1.5), np.bool_(0)]
    leaves += [rng.random((2, 3)).astype(np.float16).T, np.array(4), np.zeros((0, 3), bool), small_scan()[1]]
    if depth == 3 or rng.random() < 0.3:
        return leaves[rng.integers(len(leaves))]
    parts = [random_value(rng, depth + 1) for _ in range(rng.integers(4))]
    return [parts, tuple(parts), dict(zip([(1, "a"), 0.5, "dict"], parts, strict=False))][rng.integers(3)]


@pytest.mark.parametrize("seed", range(20))
def test_a_value_comes_back_with_its_types(tmp_path, seed):
    value = random_value(np.random.default_rng(seed))
    store(value, tmp_path / "a.npz")
    assert fingerprint(load(tmp_path / "a.npz")) == fingerprint(value)


@pytest.mark.parametrize("value", [{1}, np.array([None]), [object()]])
def test_what_would_need_pickle_is_refused(tmp_path, value):
    with pytest.raises(TypeError, match="cannot return"):
        store(value, tmp_path / "a.npz")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["os:mkdir", "prostseg_utils.runner.storing:Path"])
def test_a_file_can_name_only_the_packages_dataclasses(tmp_path, kind):
    layout = [kind, ["dict", [["tuple", ["path", os.fspath(tmp_path / "made")]]]]]
    np.savez(tmp_path / "a.npz", layout=np.frombuffer(json.dumps(layout).encode(), np.uint8))
    assert load(tmp_path / "a.npz") is MISSING
    assert not (tmp_path / "made").exists()
