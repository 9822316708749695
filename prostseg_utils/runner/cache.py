"""Costly steps, run once per content and spread over the cores."""

import os
import pickle
import shutil
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

import joblib
import psutil

from prostseg_utils.errors import InputError
from prostseg_utils.runner.fingerprint import fingerprint
from prostseg_utils.runner.hardware import gpu_name
from prostseg_utils.runner.progress import Progress
from prostseg_utils.runner.watch import RUNNING_STEP, write_pickle

Result = TypeVar("Result")
WORKER_BYTES = 2.5e9
# joblib replaces a worker that has grown, as one does by importing TensorFlow. No job is lost.
warnings.filterwarnings("ignore", "A worker stopped while some jobs were given to the executor")


class Cache:
    """A result is filed under the fingerprint of its function and arguments, so it is never stale."""

    def __init__(self, folder: Path, dask_address: str | None = None) -> None:
        self.folder = folder
        self.dask_address = dask_address

    def call(self, function: Callable[..., Result], /, *arguments: Any, **settings: Any) -> Result:
        """`function(*arguments, **settings)`, computed at most once."""
        return self.map(function, *({"": argument} for argument in arguments), **settings)[""]

    def map(
        self, function: Callable[..., Result], /, *columns: Mapping[str, Any], **settings: Any
    ) -> dict[str, Result]:
        """For each name in the first column, `function(*(column[name] for column in columns), **settings)`."""
        rows = {name: [column[name] for column in columns] for name in (columns[0] if columns else [""])}
        shared = fingerprint(function, settings)
        step = function.__name__.strip("<>")
        paths = {name: self.folder / step / f"{fingerprint(shared, row)}.pickle" for name, row in rows.items()}
        missing = list({path: name for name, path in paths.items() if not path.exists()}.values())
        jobs = [partial(_compute, function, rows[name], settings, name, paths[name]) for name in missing]
        workers = _worker_count(len(jobs))
        progress = Progress(step.replace("_", " "), at_once=workers)
        results = _on_dask(jobs, self.dask_address) if self.dask_address and jobs else _on_cores(jobs, workers)
        for done, (path, result) in enumerate(results, start=1):
            write_pickle(result, path)
            shutil.rmtree(path.with_suffix(".checkpoints"), ignore_errors=True)
            if len(rows) > 1:
                progress.update(done, len(jobs))
        return {name: pickle.loads(path.read_bytes()) for name, path in paths.items()}


def _compute(
    function: Callable[..., Result], arguments: list[Any], settings: dict[str, Any], name: str, path: Path
) -> tuple[Path, Result]:
    # joblib shares the cores out through OMP_NUM_THREADS, which TensorFlow does not read.
    if threads := os.environ.get("OMP_NUM_THREADS"):
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", threads)
        os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")
    # The optimiser's state depends on the precision, and so on the device.
    token = RUNNING_STEP.set((name, path.with_suffix(".checkpoints") / (gpu_name() or "cpu")))
    try:
        return path, function(*arguments, **settings)
    except Exception as error:
        if name:
            error.add_note(f"While working on {name}.")
        raise
    finally:
        RUNNING_STEP.reset(token)


def _worker_count(jobs: int) -> int:
    if jobs < 2 or gpu_name():  # workers would compete for the GPU's memory
        return 1
    return max(1, min(jobs, joblib.cpu_count(), int(psutil.virtual_memory().available / WORKER_BYTES)))


def _on_cores(jobs: Sequence[Callable[[], Result]], workers: int) -> Iterator[Result]:
    parallel = joblib.Parallel(workers, max_nbytes=None, return_as="generator_unordered")
    yield from parallel(joblib.delayed(job)() for job in jobs)


def _on_dask(jobs: Sequence[Callable[[], Result]], address: str) -> Iterator[Result]:
    try:
        from distributed import Client, as_completed

        client = Client(address, timeout=10)
    except (ImportError, OSError, ValueError) as error:
        raise InputError(
            f"Cannot use Dask at {address}: {error}. It needs a running scheduler and the extra [dask]."
        ) from None
    with client:
        futures = [client.submit(job, key=f"prostseg-{uuid4().hex}") for job in jobs]
        yield from (future.result() for future in as_completed(futures))
