"""Cached results and checkpoints as `.npz` files: their arrays, and JSON for the rest. Loading one runs no code."""

import dataclasses
import importlib
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from prostseg_utils.runner.writing import replacing

MISSING = object()
CONTAINERS = {"list": list, "tuple": tuple, "dict": dict}
PACKAGE_PREFIX = "prostseg_utils."


def store(value: Any, path: Path) -> None:
    arrays: list[np.ndarray] = []
    layout = json.dumps(_flatten(value, arrays))
    with replacing(path) as partial:
        np.savez(partial, *arrays, layout=np.frombuffer(layout.encode(), np.uint8))


def load(path: Path) -> Any:
    """The value, or `MISSING` if the file is not there or is damaged, as after a power cut."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return _rebuild(json.loads(arrays["layout"].tobytes()), arrays)
    except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
        return MISSING


def _flatten(value: Any, arrays: list[np.ndarray]) -> Any:
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind in CONTAINERS.values():
        return [kind.__name__, [_flatten(part, arrays) for part in (value.items() if kind is dict else value)]]
    if kind is bytes or (isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject):
        arrays.append(np.frombuffer(value, np.uint8) if kind is bytes else np.asarray(value))
        return ["bytes" if kind is bytes else "scalar" if isinstance(value, np.generic) else "array", len(arrays) - 1]
    if dataclasses.is_dataclass(value) and kind.__module__.startswith(PACKAGE_PREFIX):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return [f"{kind.__module__}:{kind.__name__}", _flatten(fields, arrays)]
    raise TypeError(
        f"A cached step cannot return a {kind.__name__}. Return arrays, bytes, numbers, text or the package's "
        "dataclasses, alone or in lists, tuples and dicts."
    )


def _rebuild(layout: Any, arrays: Any) -> Any:
    if not isinstance(layout, list):
        return layout
    kind, content = layout
    if kind in CONTAINERS:
        return CONTAINERS[kind](_rebuild(part, arrays) for part in content)
    if kind in ("bytes", "scalar", "array"):
        array = arrays[f"arr_{content}"]
        return array.tobytes() if kind == "bytes" else array[()] if kind == "scalar" else array
    module, name = kind.split(":")
    found: Any = getattr(importlib.import_module(module), name) if module.startswith(PACKAGE_PREFIX) else None
    if not (isinstance(found, type) and dataclasses.is_dataclass(found) and found.__module__ == module):
        raise ValueError(f"{kind} is not one of the package's dataclasses")
    return found(**_rebuild(content, arrays))
