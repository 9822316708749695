import contextlib
import json
import os
import tracemalloc

import numpy as np
import pytest
from support import small_scan

from prostseg_utils.data.lazy import Lazy, each
from prostseg_utils.runner.fingerprint import fingerprint
from prostseg_utils.runner.storing import find, load, store


def random_value(rng, depth=0):
    leaves = [None, True, -3, 2**70, rng.normal(), float("nan"), "é", b"\0\xff", b"", np.float32(1.5), np.bool_(0)]
    leaves += [
        rng.random((2, 3)).astype(np.float16).T,
        np.array(4),
        np.zeros((0, 3), bool),
        np.array(["é", "bc"]),
        small_scan()[1],
    ]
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
    np.savez(tmp_path / "a.npz", index=np.frombuffer(json.dumps(layout).encode(), np.uint8))
    with contextlib.suppress(ValueError):
        assert load(tmp_path / "a.npz") is None
    assert not (tmp_path / "made").exists()


def test_a_changed_byte_is_noticed(tmp_path):
    store(np.zeros(1000), tmp_path / "a.npz")
    whole = (tmp_path / "a.npz").read_bytes()
    (tmp_path / "a.npz").write_bytes(whole[:4000] + b"x" + whole[4001:])
    assert find(tmp_path / "a.npz") is None


def test_many_cases_are_written_and_read_one_at_a_time(tmp_path):
    megabyte = 2**17
    tracemalloc.start()
    store(each(lambda n: np.full(megabyte, n), {f"case:{n}": n for n in range(40)}), tmp_path / "a.npz")
    store((np.full(megabyte, n) for n in range(40)), tmp_path / "b.npz")
    by_name, by_position = load(tmp_path / "a.npz"), load(tmp_path / "b.npz")
    means = [array.mean() for array in by_name.values()], [array.mean() for array in by_position]
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert means == (list(range(40)),) * 2
    assert peak_bytes < 6e6


def test_a_stored_value_counts_by_its_content(tmp_path):
    for name, value in {"a": 1, "b": 1, "c": 2}.items():
        store(Lazy({"same": np.zeros(3), "other": np.full(3, value)}), tmp_path / name)
    a, b, c = (load(tmp_path / name) for name in "abc")
    assert fingerprint(a) == fingerprint(b) != fingerprint(c)
    assert fingerprint(a.only(["same"])) == fingerprint(c.only(["same"]))
