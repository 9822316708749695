"""A checksum of values and of code, which is the cache's key."""

import ast
import dataclasses
import dis
import hashlib
import inspect
import re
import sys
import textwrap
import time
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from pydantic import BaseModel

from prostseg_utils.data.lazy import Deferred
from prostseg_utils.runner.notebooks import PACKAGE

STARTED_NS = time.time_ns()
_LIBRARIES = (Path(np.__file__).parents[1], Path(ast.__file__).parent)


@dataclasses.dataclass(frozen=True)
class Content:
    """A file, counted by what it holds when the fingerprint is taken."""

    path: Path


def fingerprint(*values: Any) -> str:
    """Equal for equal content, in any process.

    A notebook's function counts with its source, the globals that it reads and the package modules
    that it uses, directly or not. Comments and docstrings do not count.
    """
    digest = hashlib.sha256()
    for chunk in _chunks(values, frozenset()):
        data = chunk.encode() if isinstance(chunk, str) else chunk
        digest.update(len(data).to_bytes(8))
        digest.update(data)
    return digest.hexdigest()[:32]


def uses_keras(function: Any) -> bool:
    """Whether a step's code imports Keras, directly or not."""
    code = (chunk for chunk in _chunks(function, frozenset()) if isinstance(chunk, str))
    return any(re.search(r"(\\n *|')(import|from) keras\b", chunk) for chunk in code)


def _chunks(value: Any, open_functions: frozenset[Any]) -> Iterator[Any]:
    parts: Any = ()
    yield type(value).__name__
    if value is None or isinstance(value, bool | int | float | str | np.generic | PurePath | slice):
        yield repr(value)
    elif isinstance(value, bytes):
        yield value
    elif isinstance(value, np.ndarray) and value.dtype != object:
        yield f"{value.dtype}{value.shape}"
        yield np.ascontiguousarray(value).reshape(-1).view(np.uint8)
    elif isinstance(value, list | tuple | range):
        parts = value
    elif isinstance(value, set | frozenset):
        parts = sorted(value)
    elif isinstance(value, dict):
        parts = list(value.items())
    elif isinstance(value, Deferred) and value.identity is not None:
        parts = [value.identity]
    elif isinstance(value, Content):
        with value.path.open("rb") as file:
            yield hashlib.file_digest(file, "sha256").digest()
    elif isinstance(value, BaseModel):
        parts = [value.model_dump()]
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = [type(value), *(getattr(value, field.name) for field in dataclasses.fields(value))]
    elif isinstance(value, partial):
        parts = [value.func, value.args, value.keywords]
    elif inspect.ismethod(value):
        parts = [value.__func__, value.__self__]
    elif isinstance(value, ModuleType):
        parts = [value.__name__, _package_code({value.__name__})]
    elif isinstance(value, FunctionType) and not _is_installed(value):
        parts = () if value in open_functions else _function_parts(value)
        open_functions |= {value}
    elif hasattr(value, "__name__") and _is_installed(value):
        parts = [value.__module__, value.__name__, _package_code({value.__module__})]
    else:
        raise TypeError(
            f"A cached step cannot use a {type(value).__name__}. Give it arrays, volumes, "
            "parameters, functions or plain values."
        )
    yield str(len(parts))
    for part in parts:
        yield from _chunks(part, open_functions)


def _is_installed(code: Any) -> bool:
    """Whether a function or class belongs to this package or a library, not to a notebook or script."""
    if isinstance(code, FunctionType):
        path = Path(inspect.unwrap(code).__code__.co_filename)
        return path.is_relative_to(PACKAGE) or any(path.is_relative_to(library) for library in _LIBRARIES)
    return getattr(code, "__module__", "__main__") != "__main__"


def _function_parts(function: FunctionType) -> list[Any]:
    tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    names = sorted(_global_names(function.__code__) & function.__globals__.keys())
    return [
        _without_docstrings(tree),
        _package_code(_imports(tree)),
        {name: function.__globals__[name] for name in names},
        [cell.cell_contents for cell in function.__closure__ or ()],
        function.__defaults__,
        function.__kwdefaults__,
    ]


def _global_names(code: CodeType) -> set[str]:
    names = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    return names.union(*(_global_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _package_code(modules: set[str]) -> list[str]:
    """The code of these package modules and all that they import, read without importing any."""
    found: dict[str, str] = {}
    waiting = set(modules)
    while waiting:
        name = waiting.pop()
        root, *inner = name.split(".")
        path = PACKAGE.joinpath(*inner).with_suffix(".py")
        if root == PACKAGE.name and name not in found and path.is_file():
            modified_ns = path.stat().st_mtime_ns
            # What old code in memory computes must not be filed under the new code on disk.
            if STARTED_NS < modified_ns <= time.time_ns() and getattr(sys.modules.get(name), "__file__", "") == str(
                path
            ):
                raise RuntimeError(f"{name} was edited while Python was running. Restart the kernel, or run again.")
            found[name], imported = _read_module(path, modified_ns)
            waiting |= imported
    return [found[name] for name in sorted(found)]


@cache
def _read_module(path: Path, _modified_ns: int) -> tuple[str, set[str]]:
    tree = ast.parse(path.read_bytes())
    return _without_docstrings(tree), _imports(tree)


def _imports(tree: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return names


def _without_docstrings(tree: ast.AST) -> str:
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
            del node.body[0]
    return ast.unparse(tree)
