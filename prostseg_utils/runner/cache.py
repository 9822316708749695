"""Costly steps, run once per content and spread over the cores."""

import contextlib
import os
import pickle
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import joblib
import psutil

from prostseg_utils.errors import InputError
from prostseg_utils.runner.fingerprint import fingerprint
from prostseg_utils.runner.hardware import gpu_name
from prostseg_utils.runner.progress import Progress
from prostseg_utils.runner.watch import RUNNING_STEP, write_pickle

Result = TypeVar("Result")
WORKER_BYTES = 2.5e9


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
        progress = Progress(step.replace("_", " "))
        with self._workers(len(missing)) as parallel:
            jobs = (joblib.delayed(_compute)(function, rows[name], settings, name, paths[name]) for name in missing)
            for done, (path, result) in enumerate(parallel(jobs), start=1):
                write_pickle(result, path)
                shutil.rmtree(path.with_suffix(".checkpoints"), ignore_errors=True)
                if len(rows) > 1:
                    progress.update(done, len(missing))
        return {name: pickle.loads(path.read_bytes()) for name, path in paths.items()}

    @contextlib.contextmanager
    def _workers(self, jobs: int) -> Iterator[joblib.Parallel]:
        if self.dask_address and jobs:
            with _dask_client(self.dask_address):
                yield joblib.Parallel(-1, backend="dask", return_as="generator_unordered")
            return
        affordable = int(psutil.virtual_memory().available / WORKER_BYTES)
        # Workers would each claim the GPU's memory.
        count = 1 if jobs < 2 or gpu_name() else max(1, min(jobs, joblib.cpu_count(), affordable))
        yield joblib.Parallel(count, max_nbytes=None, return_as="generator_unordered")


def _compute(
    function: Callable[..., Result], arguments: list[Any], settings: dict[str, Any], name: str, path: Path
) -> tuple[Path, Result]:
    # joblib shares the cores out through OMP_NUM_THREADS, which TensorFlow does not read.
    if threads := os.environ.get("OMP_NUM_THREADS"):
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", threads)
        os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")
    token = RUNNING_STEP.set((name, path.with_suffix(".checkpoints")))
    try:
        return path, function(*arguments, **settings)
    except Exception as error:
        if name:
            error.add_note(f"While working on {name}.")
        raise
    finally:
        RUNNING_STEP.reset(token)


def _dask_client(address: str) -> Any:
    try:
        from distributed import Client

        return Client(address, timeout=10)
    except (ImportError, OSError, ValueError) as error:
        raise InputError(
            f"Cannot use Dask at {address}: {error}. It needs a running scheduler and the extra [dask]."
        ) from None
