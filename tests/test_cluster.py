"""A real Dask cluster on this machine. The demo is the local run that its results must equal."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import dask
import joblib
import pandas as pd
import psutil
import pytest
from distributed import LocalCluster
from support import assert_same_results, forget, runall, wait_for

from prostseg_utils.cli import FEWEST_SCANS_TO_SPREAD, main
from prostseg_utils.data.io import write_volume
from prostseg_utils.errors import InputError
from prostseg_utils.runner.cache import Cache, _compute
from prostseg_utils.runner.storing import load
from prostseg_utils.runner.workers import worker_count


@pytest.fixture(scope="module")
def cluster():
    # Rounding follows a job's threads, so these get as many as the demo's two folds had.
    settings = {"distributed.nanny.pre-spawn-environ.OMP_NUM_THREADS": joblib.cpu_count() // worker_count(2)}
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        mock.patch.dict(os.environ),  # Dask sets its workers' variables in this process too
        dask.config.set(settings),
        LocalCluster(n_workers=2, threads_per_worker=1, **addresses) as started,
    ):
        yield started


def kill_workers(cluster):
    for nanny in cluster.workers.values():
        psutil.Process(nanny.pid).kill()


def test_the_workers_do_the_work(cluster, tmp_path):
    def where(x):
        return x + 1, os.getpid()

    found = Cache(tmp_path, cluster.scheduler_address).map(where, {"a": 1, "b": 2})
    assert [x for x, _ in found.values()] == [2, 3]
    assert {pid for _, pid in found.values()} <= {nanny.pid for nanny in cluster.workers.values()}


def test_a_worker_without_the_shared_folder_says_so(tmp_path):
    with pytest.raises(InputError, match="A worker cannot see"):
        _compute(abs, {}, "a", tmp_path / "elsewhere" / "result.npz", (1,))


def test_a_job_that_is_repeated_keeps_its_finished_result(tmp_path):
    for value in (1, 2):
        _compute(abs, {}, "a", tmp_path / "result.npz", (value,))
    assert load(tmp_path / "result.npz") == 1


def test_segmenting_gives_the_same_files_in_one_process_several_or_a_cluster(cluster, phantoms, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scans = [f"scans/{name}.mha" for name in phantoms][:FEWEST_SCANS_TO_SPREAD]
    for scan, (image, _) in zip(scans, phantoms.values(), strict=False):
        write_volume(image, tmp_path / scan)
    assert main(["segment", *scans[:2], "-o", "one"]) == main(["segment", *scans, "-o", "several"]) == 0
    with ThreadPoolExecutor() as pool:
        status = pool.submit(main, ["segment", *scans, "-o", "cluster", "--dask", cluster.scheduler_address])
        wait_for(lambda: (tmp_path / "cluster" / "volumes.csv").exists() or status.done())
        kill_workers(cluster)
    one, several, remote = (
        {path.name: path.read_bytes() for path in (tmp_path / out).glob("[!.]*")}
        for out in ("one", "several", "cluster")
    )
    assert status.result() == 0 and remote == several and len(remote) == 2 * len(scans) + 1
    assert several["volumes.csv"].startswith(one.pop("volumes.csv")) and one.items() < several.items()


def test_a_run_gives_the_same_tables_though_workers_are_killed(cluster, demo, tmp_path):
    folder = shutil.copytree(demo.folder, tmp_path / "run")
    for fold in ("fold0", "fold1"):
        forget(folder, "train_refiner", f"{fold}/method1")
    with ThreadPoolExecutor() as pool:
        arguments = ["--out", "run", "--only", "07", "08", "--main-only", "--dask", cluster.scheduler_address]
        running = pool.submit(runall, *arguments, cwd=tmp_path)
        wait_for(lambda: any(folder.glob("cache/*/*.checkpoints/[!.]*.npz")) or running.done())
        assert not running.done(), running.result().stderr
        kill_workers(cluster)
    assert running.result().returncode == 0, running.result().stderr
    assert_same_results(folder, demo.folder)
    assert set(pd.read_csv(folder / "tables" / "claims.csv").query("claim == 9")["verdict"]) == {"not run"}
