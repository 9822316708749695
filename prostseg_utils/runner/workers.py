"""Running independent jobs, on this machine's cores or on a Dask cluster."""

import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar
from uuid import uuid4

import joblib
import psutil

from prostseg_utils.errors import InputError
from prostseg_utils.runner.hardware import gpu_name

Result = TypeVar("Result")
WORKER_BYTES = 2.5e9
# joblib replaces a worker that has grown, as one does by importing TensorFlow. No job is lost.
warnings.filterwarnings("ignore", "A worker stopped while some jobs were given to the executor")


def worker_count(items: int) -> int:
    """For all of a step's items, done or not: a job's rounding depends on its threads, and so on this number."""
    if items < 2 or gpu_name():  # workers would compete for the GPU's memory
        return 1
    spare_bytes = psutil.virtual_memory().total - WORKER_BYTES
    return max(1, min(items, joblib.cpu_count(), int(spare_bytes / WORKER_BYTES)))


def on_cores(jobs: Sequence[Callable[[], Result]], workers: int) -> Iterator[Result]:
    """The results as they finish."""
    parallel = joblib.Parallel(
        workers, max_nbytes=None, return_as="generator_unordered", initializer=_end_with, initargs=(os.getpid(),)
    )
    yield from parallel(joblib.delayed(job)() for job in jobs)


def on_dask(jobs: Sequence[Callable[[], Result]], address: str) -> Iterator[Result]:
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


def _end_with(pid: int) -> None:
    """The worker of a killed run would otherwise train on, beside the run that takes its place."""

    def watch() -> None:
        try:
            caller = psutil.Process(pid)
            while caller.is_running() and caller.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
