"""Progress and checkpoints for a training that runs inside a cached step."""

import os
import pickle
import time
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from prostseg_utils.runner.progress import Progress

CHECKPOINT_SECONDS = 120
# The running step's name, and the folder for its checkpoints. The cache sets it.
RUNNING_STEP: ContextVar[tuple[str, Path]] = ContextVar("running_step")


def write_pickle(value: Any, path: Path) -> None:
    """All or nothing, so that a run stopped mid-write leaves no broken file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{os.getpid()}.partial")
    partial.write_bytes(pickle.dumps(value))
    partial.replace(path)


class Watch:
    """Give one to `training.fit`. A step that trains several networks gives each its own `name`."""

    def __init__(self, name: str) -> None:
        item, folder = RUNNING_STEP.get(("", None))
        self.label = f"{name}{', ' if item else ''}{item}: epoch"
        self.checkpoint = folder / f"{name}.pickle" if folder else None
        self.progress = Progress(self.label)
        self.saved = time.monotonic()

    def restore(self) -> dict[str, Any] | None:
        if not self.checkpoint or not self.checkpoint.exists():
            return None
        state: dict[str, Any] = pickle.loads(self.checkpoint.read_bytes())
        self.progress = Progress(self.label, done=len(state["history"]))
        return state

    def epoch_done(self, state: dict[str, Any], epochs: int) -> None:
        last = state["history"][-1]
        validation = f", validation loss {last['val_loss']:.3f}" if "val_loss" in last else ""
        self.progress.update(len(state["history"]), epochs, f", loss {last['loss']:.3f}{validation}")
        if self.checkpoint and time.monotonic() - self.saved > CHECKPOINT_SECONDS:
            write_pickle(state, self.checkpoint)
            self.saved = time.monotonic()
