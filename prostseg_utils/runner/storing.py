"""Cached results and checkpoints as `.npz` files: their arrays, and JSON for the rest. Loading one runs no code.

The JSON says where each array lies, so that one case of a large result is read without the others.
"""

import dataclasses
import hashlib
import importlib
import json
import math
import re
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from prostseg_utils.data.lazy import Deferred, Lazy, LazyList, resolved
from prostseg_utils.runner.writing import replacing

CONTAINERS = {"list": list, "tuple": tuple, "dict": dict}
PACKAGE_PREFIX = "prostseg_utils."
INDEX = "index.npy"


def store(value: Any, path: Path) -> None:
    """The items of an iterator or a lazy collection are written one at a time, and come back lazy."""
    with replacing(path) as unfinished, unfinished.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
        layout = _flatten(value, partial(_write_array, archive, file))
        with archive.open(INDEX, "w") as member:
            np.save(member, np.frombuffer(json.dumps(layout).encode(), np.uint8))


def find(path: Path) -> Deferred | None:
    """The stored value, unread; or None if the file is not there or is damaged, as after a power cut."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(INDEX) as index:
            return None if archive.testzip() else _deferred(json.loads(np.load(index).tobytes()), path.absolute())
    except (FileNotFoundError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
        return None


def load(path: Path) -> Any:
    return resolved(find(path))


def _write_array(archive: zipfile.ZipFile, file: IO[bytes], array: np.ndarray) -> list[Any]:
    written = np.packbits(array) if array.dtype == bool else np.ascontiguousarray(array)
    with archive.open(f"arr_{len(archive.filelist)}.npy", "w", force_zip64=True) as member:
        np.save(member, written)
        offset = file.tell() - written.nbytes
    return [offset, array.dtype.str, array.shape, hashlib.sha256(written.ravel().view(np.uint8).data).hexdigest()[:32]]


def _read_array(path: Path, offset: int, dtype: str, shape: list[int]) -> np.ndarray:
    count = math.prod(shape)
    if np.dtype(dtype) == bool:
        packed = np.fromfile(path, np.uint8, -(-count // 8), offset=offset)
        return np.unpackbits(packed)[:count].view(bool).reshape(shape)
    return np.fromfile(path, dtype, count, offset=offset).reshape(shape)


def _flatten(value: Any, write: Callable[[np.ndarray], list[Any]]) -> Any:
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind in CONTAINERS.values():
        return [kind.__name__, [_flatten(part, write) for part in (value.items() if kind is dict else value)]]
    if kind is Lazy:
        return ["lazy", {name: _flatten(part, write) for name, part in value.items()}]
    if isinstance(value, Iterator | LazyList):
        return ["lazy list", [_flatten(part, write) for part in value]]
    if kind is bytes:
        return ["bytes", write(np.frombuffer(value, np.uint8))]
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "OV":
        return ["scalar" if isinstance(value, np.generic) else "array", write(np.asarray(value))]
    if dataclasses.is_dataclass(value) and kind.__module__.startswith(PACKAGE_PREFIX):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return [f"{kind.__module__}:{kind.__name__}", _flatten(fields, write)]
    raise TypeError(
        f"A cached step cannot return a {kind.__name__}. Return plain arrays, bytes, numbers, text or the package's "
        "dataclasses, alone or in lists, tuples and dicts."
    )


def _deferred(layout: Any, path: Path) -> Deferred:
    # The layout holds every array's checksum. The classes bring their methods' code into a key.
    text = json.dumps(layout)
    classes = [_dataclass(kind) for kind in sorted(set(re.findall(rf'\["({PACKAGE_PREFIX}[\w.]+:\w+)"', text)))]
    return Deferred(_rebuild, (layout, path), identity=(hashlib.sha256(text.encode()).hexdigest(), classes))


def _rebuild(layout: Any, path: Path) -> Any:
    if not isinstance(layout, list):
        return layout
    kind, content = layout
    if kind in CONTAINERS:
        return CONTAINERS[kind](_rebuild(part, path) for part in content)
    if kind == "lazy":
        return Lazy({name: _deferred(part, path) for name, part in content.items()})
    if kind == "lazy list":
        return LazyList([_deferred(part, path) for part in content])
    if kind in ("bytes", "scalar", "array"):
        array = _read_array(path, *content[:3])
        return array.tobytes() if kind == "bytes" else array[()] if kind == "scalar" else array
    return _dataclass(kind)(**_rebuild(content, path))


def _dataclass(kind: str) -> Any:
    module, name = kind.split(":")
    # A file that could name a lazy value could name a call.
    ours = module.startswith(PACKAGE_PREFIX) and module != Deferred.__module__
    found = getattr(importlib.import_module(module), name, None) if ours else None
    if not (isinstance(found, type) and dataclasses.is_dataclass(found) and found.__module__ == module):
        raise ValueError(f"{kind} is not one of the package's dataclasses")
    return found
