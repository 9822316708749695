"""Writing so that a kill, a full disk or a second run spoils nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from prostseg_utils.errors import InputError

PARTIAL = ".partial-"
# Names the folder whose lock this process holds, or the runner that started it.
HELD = "PROSTSEG_LOCKED_FOLDER"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden file to write, which becomes `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}{uuid4().hex[:8]}-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(text: str, path: Path) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def remove_partials(folder: Path) -> None:
    """What killed runs left. Call it with the folder locked."""
    for path in folder.rglob(f"{PARTIAL}*"):
        path.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of a run's folder. The system frees the lock of a process that dies."""
    if (outer := os.environ.get(HELD, "")) == str(folder.resolve()):
        yield
        return
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is writing to {folder}. Wait for it, or choose another --out.") from None
    with lock:
        os.environ[HELD] = str(folder.resolve())
        try:
            yield
        finally:
            os.environ[HELD] = outer
