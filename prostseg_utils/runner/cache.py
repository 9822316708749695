"""Costly steps, run once per content."""

import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from prostseg_utils.runner.fingerprint import fingerprint
from prostseg_utils.runner.hardware import gpu_name
from prostseg_utils.runner.progress import Progress
from prostseg_utils.runner.storing import MISSING, load, store
from prostseg_utils.runner.watch import RUNNING_STEP
from prostseg_utils.runner.workers import Result, on_cores, on_dask, worker_count


@dataclass
class Cache:
    """A result is filed under the fingerprint of its function and arguments, so it is never stale."""

    folder: Path
    dask_address: str | None = None
    lock: Callable[[], AbstractContextManager[None]] = nullcontext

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
        paths = {name: self.folder / step / f"{fingerprint(shared, row)}.npz" for name, row in rows.items()}
        found = {name: load(path) for name, path in paths.items()}
        if missing := {path: name for name, path in paths.items() if found[name] is MISSING}:
            jobs = [partial(_compute, function, rows[name], settings, name, path) for path, name in missing.items()]
            with self.lock():
                self._run(jobs, step, len(rows))
        return {name: load(paths[name]) if value is MISSING else value for name, value in found.items()}

    def _run(self, jobs: list[Any], step: str, items: int) -> None:
        workers = worker_count(items)
        progress = Progress(step.replace("_", " "), at_once=workers)
        results = on_dask(jobs, self.dask_address) if self.dask_address else on_cores(jobs, workers)
        for done, (path, result) in enumerate(results, start=1):
            store(result, path)
            shutil.rmtree(path.with_suffix(".checkpoints"), ignore_errors=True)
            if items > 1:
                progress.update(done, len(jobs))


def _compute(
    function: Callable[..., Result], arguments: list[Any], settings: dict[str, Any], name: str, path: Path
) -> tuple[Path, Result]:
    # joblib shares the cores out through OMP_NUM_THREADS, which TensorFlow does not read.
    if threads := os.environ.get("OMP_NUM_THREADS"):
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", threads)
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
