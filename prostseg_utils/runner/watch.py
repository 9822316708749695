"""Progress and checkpoints for a training that runs inside a cached step."""

from contextvars import ContextVar
from pathlib import Path
from typing import Any

from prostseg_utils.runner.progress import Progress
from prostseg_utils.runner.storing import MISSING, load, store

# The running step's name, and the folder for its checkpoints. The cache sets it.
RUNNING_STEP: ContextVar[tuple[str, Path]] = ContextVar("running_step")


class Watch:
    """Give one to `training.fit`. A step that trains several networks gives each its own `name`."""

    def __init__(self, name: str) -> None:
        item, folder = RUNNING_STEP.get(("", None))
        self.label = f"{name}{', ' if item else ''}{item}: epoch"
        self.checkpoint = folder / f"{name}.npz" if folder else None
        self.progress = Progress(self.label)

    def restore(self) -> dict[str, Any] | None:
        state = load(self.checkpoint) if self.checkpoint else MISSING
        if not isinstance(state, dict):
            return None
        self.progress = Progress(self.label, done=len(state["history"]))
        self.progress.say(f"{len(state['history'])} was the last to finish; going on from there")
        return state

    def epoch_done(self, state: dict[str, Any], epochs: int) -> None:
        if self.checkpoint:
            store(state, self.checkpoint)
        last = state["history"][-1]
        validation = f", validation loss {last['val_loss']:.3f}" if "val_loss" in last else ""
        self.progress.update(len(state["history"]), epochs, f", loss {last['loss']:.3f}{validation}")
