import os
import runpy
import shutil
import subprocess
import sys

import numpy as np
import pytest

from prostseg_utils.data.lazy import each
from prostseg_utils.runner import fingerprint as fingerprinting
from prostseg_utils.runner import watch
from prostseg_utils.runner.cache import Cache
from prostseg_utils.runner.fingerprint import fingerprint, uses_keras
from prostseg_utils.shape.search import search

STEP = """
GAIN = 2
def helper(x):
    return x + 1
def step(x, power=1):
    from prostseg_utils.shape.search import search
    return [helper(value) * GAIN for value in x]
"""


def key_of(folder, source):
    path = folder / f"cell{len(list(folder.glob('cell*')))}.py"
    path.write_text(source)
    return fingerprint(runpy.run_path(str(path))["step"])


@pytest.mark.parametrize(
    ("old", "new"), [("* GAIN", "/ GAIN"), ("x + 1", "x + 2"), ("= 2", "= 3"), ("power=1", "power=2")]
)
def test_the_key_follows_a_steps_code_helpers_globals_and_defaults(tmp_path, old, new):
    assert key_of(tmp_path, STEP) != key_of(tmp_path, STEP.replace(old, new))


def test_the_key_ignores_comments_and_unread_globals(tmp_path):
    assert key_of(tmp_path, STEP) == key_of(tmp_path, "OTHER = 5\n" + STEP.replace("x + 1", "x + 1  # why"))


def test_the_key_follows_modules_that_a_step_uses_indirectly_and_no_others(tmp_path, monkeypatch):
    package = shutil.copytree(fingerprinting.PACKAGE, tmp_path / "prostseg_utils")
    monkeypatch.setattr(fingerprinting, "PACKAGE", package)
    keys = [key_of(tmp_path, STEP)]
    for module in ("nets/unet.py", "shape/alignment.py"):
        (package / module).write_text((package / module).read_text() + "\nCHANGED = True\n")
        keys.append(key_of(tmp_path, STEP))
    assert keys[0] == keys[1] != keys[2]


def test_no_plot_or_asm_module_is_in_a_networks_key():
    def reached(*patterns):
        paths = [
            path.relative_to(fingerprinting.PACKAGE.parent) for p in patterns for path in fingerprinting.PACKAGE.glob(p)
        ]
        return set(fingerprinting._package_code({".".join(path.with_suffix("").parts) for path in paths}))

    training = reached("nets/[!_]*.py", "segmenter/train.py", "runner/watch.py", "patchwise/[!_]*.py")
    assert reached("nets/unet.py") < training
    for module in ("figures/canvas.py", "figures/preview.py", "shape/search.py", "shape/shape_model.py"):
        assert not reached(module) <= training


def test_the_key_follows_content_not_memory_layout():
    array = np.arange(12.0).reshape(3, 4)
    assert fingerprint(array) == fingerprint(np.asfortranarray(array))
    different = [array, array.reshape(4, 3), array.astype(np.float32), array + 1e-12, [[1], 2], [[1, 2]], 1, 1.0, "1"]
    assert len({fingerprint(value) for value in different}) == len(different)
    with pytest.raises(TypeError, match="cannot use a object"):
        fingerprint(object())


def test_only_changed_items_are_computed_again(tmp_path):
    def stamped(x, factor):
        return x * factor, os.urandom(8)

    cache = Cache(tmp_path)
    first = cache.map(stamped, {"a": 1, "b": 2}, factor=10)
    second = Cache(tmp_path).map(stamped, {"a": 1, "b": 3}, factor=10)
    assert [first["b"][0], second["b"][0]] == [20, 30]
    assert second["a"] == first["a"] == cache.call(stamped, 1, factor=10)
    assert cache.call(stamped, 1, factor=11)[0] == 11


def test_a_damaged_result_is_computed_again(tmp_path):
    Cache(tmp_path).call(lambda x: np.arange(x), 999)
    (path,) = tmp_path.rglob("*.npz")
    for damaged in (path.read_bytes()[:-300], b""):
        path.write_bytes(damaged)
        assert Cache(tmp_path).call(lambda x: np.arange(x), 999).tolist() == list(range(999))


def test_a_jobs_threads_do_not_depend_on_how_many_are_left(tmp_path):
    def threads(_):
        return os.environ.get("OMP_NUM_THREADS")

    first = Cache(tmp_path).map(threads, {"a": 1, "b": 2})
    assert Cache(tmp_path).map(threads, {"a": 1, "b": 3}) == first


def test_a_failure_names_the_item(tmp_path):
    with pytest.raises(ZeroDivisionError, match="While working on b"):
        Cache(tmp_path).map(lambda x: 1 / x, {"a": 1, "b": 0})


def test_a_stopped_step_finds_its_checkpoint(tmp_path):
    def train():
        watcher = watch.Watch("net")
        if state := watcher.restore("float32"):
            return state["history"]
        watcher.epoch_done({"precision": "float32", "history": [{"loss": 0.5}]}, epochs=2)
        raise RuntimeError("stopped")

    with pytest.raises(RuntimeError, match="stopped"):
        Cache(tmp_path).call(train)
    assert Cache(tmp_path).call(train) == [{"loss": 0.5}]
    assert not list(tmp_path.rglob("*.checkpoints"))


def test_a_checkpoint_of_another_precision_is_passed_over(tmp_path):
    def train():
        watch.Watch("net").epoch_done({"precision": "mixed_float16", "history": [{"loss": 0.5}]}, epochs=2)
        return [bool(watch.Watch("net").restore(precision)) for precision in ("mixed_float16", "float32")]

    assert Cache(tmp_path).call(train) == [True, False]


def test_steps_that_use_keras_are_known_without_importing_it():
    def trains():
        from prostseg_utils.segmenter.train import train_network

        return train_network

    def samples():
        from prostseg_utils.nets import batches

        return batches

    assert uses_keras(trains)
    assert not uses_keras(samples) and not uses_keras(search)


def test_a_lazy_input_counts_by_what_it_is_made_from(tmp_path):
    def scaled(x, factor):
        return x * factor

    def stamped(x):
        return x, os.urandom(8)

    first, again, other = (Cache(tmp_path).map(stamped, each(scaled, {"a": 2}, factor=n)) for n in (3, 3, 4))
    assert first == again and (first["a"][0], other["a"][0]) == (6, 8)


def test_code_edited_after_it_was_imported_is_not_trusted(monkeypatch):
    monkeypatch.setattr(fingerprinting, "STARTED_NS", 1)
    with pytest.raises(RuntimeError, match="Restart the kernel"):
        fingerprint(watch.Watch)


def test_a_worker_that_is_replaced_for_growing_prints_no_warning(tmp_path):
    (tmp_path / "script.py").write_text("""
import builtins, pathlib, time
from prostseg_utils.runner.cache import Cache

def grow(number):
    time.sleep(0.6)
    vars(builtins).setdefault("kept", []).append(b"x" * 200_000_000)
    return number

assert Cache(pathlib.Path("cache")).map(grow, {str(n): n for n in range(12)})["11"] == 11
""")
    process = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (process.returncode, process.stderr) == (0, "")
