"""Costly steps, run once per content."""

import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from prostseg_utils.data.lazy import Lazy, resolved, rows
from prostseg_utils.errors import InputError
from prostseg_utils.runner.fingerprint import fingerprint, uses_keras
from prostseg_utils.runner.hardware import gpu_cards
from prostseg_utils.runner.progress import Progress
from prostseg_utils.runner.storing import find, store
from prostseg_utils.runner.watch import RUNNING_STEP
from prostseg_utils.runner.workers import Row, in_a_child, on_cards, on_cores, on_dask, worker_count


@dataclass
class Cache:
    """A result is filed under the fingerprint of its function and arguments, so it is never stale."""

    folder: Path
    dask_address: str | None = None
    lock: Callable[[], AbstractContextManager[None]] = nullcontext

    def call[Result](self, function: Callable[..., Result], /, *arguments: Any, **settings: Any) -> Result:
        """`function(*arguments, **settings)`, computed at most once."""
        return self.map(function, *({"": argument} for argument in arguments), **settings)[""]

    def map[Result](
        self, function: Callable[..., Result], /, *columns: Mapping[str, Any], **settings: Any
    ) -> Lazy[Result]:
        """For each name in the first column, `function(*(column[name] for column in columns), **settings)`."""
        by_name = rows(columns) if columns else {"": ()}
        shared, folder = fingerprint(function, settings), self.folder.absolute() / function.__name__.strip("<>")
        with self.lock():
            paths = {name: folder / f"{fingerprint(shared, row)}.npz" for name, row in by_name.items()}
            found = {name: find(path) for name, path in paths.items()}
            if missing := {path: name for name, path in paths.items() if not found[name]}:
                folder.mkdir(parents=True, exist_ok=True)
                jobs = [(name, path, by_name[name]) for path, name in missing.items()]
                self._run(function, settings, jobs, len(paths))
            return Lazy({name: entry or find(paths[name]) for name, entry in found.items()})

    def keep[Result](self, values: Lazy[Result], name: str) -> Lazy[Result]:
        """The same values, copied to where any worker reads them quickly."""
        kept = {}
        for key, entry in values.entries.items():
            path = self.folder / name / f"{fingerprint(entry)}.npz"
            if not (found := find(path)):
                with self.lock():
                    store(values[key], path)
            kept[key] = found or find(path)
        return Lazy(kept)

    def _run(self, function: Callable[..., Any], settings: dict[str, Any], jobs: list[Row], items: int) -> None:
        network = uses_keras(function)
        job, workers = partial(_compute, function, settings), worker_count(items)
        if self.dask_address and items > 1:
            finished, workers = on_dask(partial(in_a_child, job) if network else job, jobs, self.dask_address), 1
        elif network and (cards := gpu_cards()):
            finished, workers = on_cards(job, jobs, cards), len(cards)
        else:
            finished = on_cores(job, jobs, workers)
        progress = Progress(function.__name__.strip("<>").replace("_", " "), at_once=workers)
        for done, _ in enumerate(finished, start=1):
            if items > 1:
                progress.update(done, len(jobs))


def _compute(function: Callable[..., Any], settings: dict[str, Any], name: str, path: Path, arguments: Row) -> None:
    """Runs in a worker, which reads its own inputs and writes its own result."""
    if not path.parent.is_dir():
        raise InputError(f"A worker cannot see {path.parent}. Give --out a folder that every machine has at that path.")
    if find(path):  # Dask repeats a job whose worker died after finishing it
        return
    # joblib and Dask share the cores out through OMP_NUM_THREADS, which TensorFlow does not read.
    if threads := os.environ.get("OMP_NUM_THREADS"):
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", threads)
    token = RUNNING_STEP.set((name, path.with_suffix(".checkpoints")))
    try:
        store(function(*map(resolved, arguments), **settings), path)
    except Exception as error:
        if name:
            error.add_note(f"While working on {name}.")
        raise
    finally:
        RUNNING_STEP.reset(token)
    shutil.rmtree(path.with_suffix(".checkpoints"), ignore_errors=True)
