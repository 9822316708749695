"""Values that are read or computed when asked for, and not kept, so that memory does not grow with a cohort."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any


@dataclass(frozen=True)
class Deferred:
    """A call not yet made. If `identity` is given, it stands for the result in the cache's keys."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    identity: Any = None


def resolved(entry: Any) -> Any:
    return entry.function(*map(resolved, entry.arguments)) if isinstance(entry, Deferred) else entry


@dataclass(frozen=True, eq=False, repr=False)
class LazyList[Value](Sequence[Value]):
    entries: list[Any]

    def __getitem__(self, index: Any) -> Any:
        return LazyList(self.entries[index]) if isinstance(index, slice) else resolved(self.entries[index])

    def __iter__(self) -> Iterator[Value]:
        return map(resolved, self.entries)

    def __len__(self) -> int:
        return len(self.entries)


@dataclass(frozen=True, eq=False, repr=False)
class Lazy[Value](Mapping[str, Value]):
    """Used like a dict that cannot be changed. `dict(lazy)` loads every value."""

    entries: dict[str, Any]

    def __getitem__(self, name: str) -> Value:
        value: Value = resolved(self.entries[name])
        return value

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __or__(self, other: Mapping[str, Value]) -> "Lazy[Value]":
        return joined([self, other])

    def __repr__(self) -> str:
        return f"Lazy({list(self)})"

    def only(self, names: Iterable[str]) -> "Lazy[Value]":
        return Lazy({name: self.entries[name] for name in names})

    def listed(self, names: Iterable[str] | None = None) -> LazyList[Value]:
        """The values of `names`, or all of them, by position."""
        return LazyList([self.entries[name] for name in (self if names is None else names)])


def entries(values: Mapping[str, Any]) -> Mapping[str, Any]:
    """The same mapping, with its lazy values left unread."""
    return values.entries if isinstance(values, Lazy) else values


def rows(columns: Sequence[Mapping[str, Any]]) -> dict[str, tuple[Any, ...]]:
    """For each name in the first column, every column's entry."""
    return {name: tuple(entries(column)[name] for column in columns) for name in columns[0]}


def each[Value](function: Callable[..., Value], /, *columns: Mapping[str, Any], **settings: Any) -> Lazy[Value]:
    """Like `run.map`, for a quick function: nothing is stored, and a value is computed each time it is asked for."""
    return Lazy({name: Deferred(partial(function, **settings), row) for name, row in rows(columns).items()})


def joined[Value](parts: Iterable[Mapping[str, Value]]) -> Lazy[Value]:
    return Lazy({name: entry for part in parts for name, entry in entries(part).items()})


def looked_up[Value](values: Mapping[str, Value], keys: Mapping[str, str]) -> Lazy[Value]:
    """For each name, `values[keys[name]]`."""
    return Lazy({name: entries(values)[key] for name, key in keys.items()})


def picked[Value](values: Mapping[str, Mapping[str, Value]], key: str) -> Lazy[Value]:
    """For each name, `values[name][key]`."""
    return Lazy({name: entries(parts)[key] for name, parts in values.items()})
