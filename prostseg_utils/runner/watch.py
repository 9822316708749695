"""Progress, checkpoints and scratch space for a training that runs inside a cached step."""

import time
from collections.abc import Iterable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from prostseg_utils.data.lazy import LazyList
from prostseg_utils.runner.progress import Progress
from prostseg_utils.runner.storing import load, store

# The running step's name, and a folder that goes when it has finished. The cache sets it.
RUNNING_STEP: ContextVar[tuple[str, Path]] = ContextVar("running_step")
MOST_CHECKPOINT_SHARE = 0.02  # of a training's time


class Watch:
    """Give one to `training.fit`. A step that trains several networks gives each its own `name`."""

    def __init__(self, name: str) -> None:
        item, folder = RUNNING_STEP.get(("", None))
        self.label = f"{name}{', ' if item else ''}{item}: epoch"
        self.checkpoint = folder / f"{name}.npz" if folder else None
        self.next_checkpoint_s = 0.0
        self.progress = Progress(self.label)

    def restore(self, precision: str) -> dict[str, Any] | None:
        state: dict[str, Any] | None = load(self.checkpoint) if self.checkpoint else None
        if not state or state["precision"] != precision:  # the optimiser's state depends on it
            return None
        self.progress = Progress(self.label, done=len(state["history"]))
        self.progress.say(f"{len(state['history'])} was the last one saved; going on from there")
        return state

    def epoch_done(self, state: dict[str, Any], epochs: int) -> None:
        if self.checkpoint and (began_s := time.monotonic()) >= self.next_checkpoint_s:
            store(state, self.checkpoint)
            self.next_checkpoint_s = began_s + (time.monotonic() - began_s) / MOST_CHECKPOINT_SHARE
        last = state["history"][-1]
        validation = f", validation loss {last['val_loss']:.3f}" if "val_loss" in last else ""
        self.progress.update(len(state["history"]), epochs, f", loss {last['loss']:.3f}{validation}")


def slices_on_disk[Value](stacks: Iterable[Iterable[Value]], name: str) -> LazyList[Value]:
    """Every stack's slices, in a file that lasts as long as the running step."""
    path = RUNNING_STEP.get()[1] / "scratch" / f"{name}.npz"
    store((picture for stack in stacks for picture in stack), path)
    slices: LazyList[Value] = load(path)
    return slices
