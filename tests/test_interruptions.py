"""Real kills and a full disk. The demo is the unbroken run that the broken ones must equal."""

import os
import shutil
import subprocess
import sys

import psutil
import pytest
from support import ROOT, assert_same_results, forget, runall, small_scan, wait_for

from prostseg_utils.data.io import write_volume
from prostseg_utils.runner.plan import Plan
from prostseg_utils.runner.storing import load

resource = pytest.importorskip("resource", reason="file sizes can be limited only on Unix")


def start(*arguments, cwd):
    return psutil.Popen([sys.executable, ROOT / "runall.py", *arguments], cwd=cwd, stdout=subprocess.DEVNULL)


def kill(process):
    """The command alone, as `kill -9` would. Its kernel and workers have to notice."""
    family = process.children(recursive=True)
    assert family
    process.kill()
    process.wait()

    def has_ended(member):
        try:
            return member.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(lambda: all(map(has_ended, family)), 60)


def with_room_for(size_bytes, *command, cwd):
    """Past this size a write fails, as it does on a full disk."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, size_bytes))

    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(
        [sys.executable, *command], cwd=cwd, env=environment, preexec_fn=limit, capture_output=True, text=True
    )


def test_a_killed_training_goes_on_from_its_epoch_to_the_same_results(demo, tmp_path):
    folder = shutil.copytree(demo.folder, tmp_path / "run")
    forget(folder, "train_patch_network", "fold1/patch_network")
    arguments = ["--out", folder, "--only", "07", "--main-only"]
    process = start(*arguments, cwd=tmp_path)
    wait_for(lambda: any(folder.glob("cache/*/*.checkpoints/[!.]*.npz")) or process.poll() is not None)
    second = runall(*arguments, cwd=tmp_path)
    kill(process)
    assert second.returncode == 2 and "Another run is writing" in second.stderr

    (checkpoint,) = folder.glob("cache/*/*.checkpoints/[!.]*.npz")
    epochs = len(load(checkpoint)["history"])
    resumed = runall(*arguments, cwd=tmp_path)
    assert resumed.returncode == 0, resumed.stderr
    assert f"epoch {epochs} was the last one saved" in resumed.stdout
    assert_same_results(folder, demo.folder)
    assert not [*folder.rglob(".partial*"), *folder.rglob("*.checkpoints")]


def test_results_cut_short_by_a_kill_or_a_full_disk_are_not_built_on(demo, tmp_path):
    folder = shutil.copytree(demo.folder, tmp_path / "run")
    whole = {path: path.read_bytes() for path in folder.glob("preprocessed/*")}
    shutil.rmtree(folder / "preprocessed")
    plan, arguments = Plan.make(None, None, str(folder), []), ["--out", folder, "--only", "01"]

    process = start(*arguments, cwd=tmp_path)
    wait_for(lambda: any(folder.glob("preprocessed/*")) or process.poll() is not None)
    for member in process.children(recursive=True):
        member.kill()
    process.kill(), process.wait()
    assert "01_preprocessing" not in plan.current_notebooks()

    full = with_room_for(min(map(len, whole.values())) - 1, ROOT / "runall.py", *arguments, cwd=tmp_path)
    assert full.returncode and "Traceback" not in full.stderr
    assert "disk full" in full.stderr or "Make room" in full.stderr
    assert "01_preprocessing" not in plan.current_notebooks()
    assert all(path.read_bytes() == whole[path] for path in folder.glob("preprocessed/*"))

    assert runall(*arguments, cwd=tmp_path).returncode == 0
    assert {path: path.read_bytes() for path in folder.glob("preprocessed/*")} == whole
    assert plan.read_record()["out_of_date"] == []


def test_a_full_disk_leaves_no_part_of_a_scans_results(tmp_path):
    write_volume(small_scan()[0], tmp_path / "a.mha")
    script = "import sys; from prostseg_utils.cli import main; sys.exit(main())"
    full = with_room_for(5000, "-c", script, "segment", "a.mha", "-o", "out", cwd=tmp_path)
    assert full.returncode == 2 and "a.mha" in full.stderr and "Make room" in full.stderr
    assert not [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
