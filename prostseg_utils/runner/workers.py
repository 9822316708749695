"""Running one job on many rows of arguments: on this machine's cores or GPUs, or on a Dask cluster."""

import multiprocessing
import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from operator import call
from typing import Any
from uuid import uuid4

import joblib
import psutil
from joblib.externals.loky import ProcessPoolExecutor

from prostseg_utils.errors import InputError

Row = tuple[Any, ...]
WORKER_BYTES = 2.5e9
_ONE_AT_A_TIME = threading.Lock()  # a Dask worker's threads share its GPU
# joblib replaces a worker that has grown, as one does by importing TensorFlow. No job is lost.
warnings.filterwarnings("ignore", "A worker stopped while some jobs were given to the executor")


def worker_count(items: int) -> int:
    """For all of a step's items, done or not: a job's rounding depends on its threads, and so on this number."""
    spare_bytes = psutil.virtual_memory().total - WORKER_BYTES
    return max(1, min(items, joblib.cpu_count(), int(spare_bytes / WORKER_BYTES)))


def on_cores[Result](job: Callable[..., Result], rows: Sequence[Row], workers: int) -> Iterator[Result]:
    """The results in order. One worker is this process."""
    parallel = joblib.Parallel(
        workers, max_nbytes=None, return_as="generator", initializer=_end_with, initargs=(os.getpid(),)
    )
    yield from parallel(joblib.delayed(job)(*row) for row in rows)


def on_cards[Result](job: Callable[..., Result], rows: Sequence[Row], cards: Sequence[str]) -> Iterator[Result]:
    """The results as they finish. Each GPU gets a process that sees it alone, and frees its memory by ending."""
    pools = [_child(CUDA_VISIBLE_DEVICES=card) for card in cards]
    waiting, idle = list(rows), list(pools)
    running: dict[Future[Result], ProcessPoolExecutor] = {}
    try:
        while waiting or running:
            while waiting and idle:
                pool = idle.pop(0)
                running[pool.submit(job, *waiting.pop(0))] = pool
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                idle.append(running.pop(future))
                yield future.result()
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


def on_dask[Result](job: Callable[..., Result], rows: Sequence[Row], address: str) -> Iterator[Result]:
    """The results in order. Dask gives the job of a worker that dies to another."""
    try:
        from distributed import Client

        client = Client(address, timeout=10, set_as_default=False)
    except (ImportError, OSError, ValueError) as error:
        raise InputError(
            f"Cannot use Dask at {address}: {error}. It needs a running scheduler and the extra [dask]."
        ) from None
    with client:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # The job may hold a model, so it is sent once. As a task, unlike scattered data, it outlives a worker.
            shared = client.submit(lambda: job, key=f"prostseg-{uuid4().hex}")
            futures = [client.submit(call, shared, *row, key=f"prostseg-{uuid4().hex}") for row in rows]
        while futures:
            yield futures.pop(0).result()


def in_a_child[Result](job: Callable[..., Result], *row: Any) -> Result:
    """For a network's job on a Dask worker, whose other threads draw from the generator that seeds Keras's weights."""
    multiprocessing.current_process().daemon = False  # or it may have no children
    os.environ.pop("MALLOC_TRIM_THRESHOLD_", None)  # Dask's, with which every training step gives its memory back
    with _ONE_AT_A_TIME, _child() as pool:
        result: Result = pool.submit(job, *row).result()
        return result


def _child(**environment: str) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, initializer=_end_with, initargs=(os.getpid(),), env=environment)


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
