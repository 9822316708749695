"""A notebook's entry in `run.json`: which files are its own, and whether they are whole."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from uuid import uuid4

from prostseg_utils.errors import InputError
from prostseg_utils.runner.fingerprint import fingerprint
from prostseg_utils.runner.notebooks import upstream
from prostseg_utils.runner.plan import Plan
from prostseg_utils.runner.writing import locked, replacing


class Entry:
    """One pass through a notebook, begun at `started_s` on the monotonic clock."""

    def __init__(self, plan: Plan, notebook: str, started_s: float) -> None:
        self.plan, self.notebook, self.started_s = plan, notebook, started_s
        entries = plan.read_record()["notebooks"]
        self.sources: dict[str, Any] = {
            "inputs": plan.inputs(notebook),
            "read": {source: entries[source]["wrote"] for source in upstream(notebook)},
        }
        self.last_seen = entries.get(notebook, {})
        self.unfinished = {"pass": uuid4().hex}
        self.checksums: dict[str, str] = {}

    def save(
        self,
        contents: Mapping[str, Any],
        write: Callable[[Any, Path], object],
        read_later: Callable[[Any], Any] | None = None,
    ) -> None:
        """Write each content to its file. `read_later` picks out of it what later notebooks depend on."""
        folder = self.plan.folder
        with locked(self.plan.home):
            ours = {file for entry in self._entries().values() for file in entry["files"]}
            if taken := [str(folder / file) for file in contents if file not in ours and (folder / file).exists()]:
                raise InputError(f"Not overwriting {', '.join(taken)}, which this run did not write. Move it.")
            # Until `finish`, the folder may hold a mix of two passes, which nothing may build on.
            mixes = read_later or any(self.last_seen.get(key) != value for key, value in self.sources.items())
            # Files are listed before they are written, so that they are still known as ours after a kill.
            files = list(dict.fromkeys([*self.last_seen.get("files", []), *contents]))
            self._record((self.unfinished if mixes else self.last_seen) | {"files": files})
            for file, content in contents.items():
                with replacing(folder / file) as partial:
                    write(content, partial)
                self.checksums[file] = fingerprint(read_later(content)) if read_later else ""

    def finish(self) -> None:
        """Record that the results are whole, and remove those of an earlier pass that this one did not write."""
        folder = self.plan.folder
        with locked(self.plan.home):
            self._entries()
            for file in set(self.last_seen.get("files", [])) - self.checksums.keys():
                if (folder / file).resolve().is_relative_to(folder.resolve()):
                    (folder / file).unlink(missing_ok=True)
            wrote = fingerprint(sorted(item for item in self.checksums.items() if item[1]))
            seconds = round(time.monotonic() - self.started_s, 1)
            self._record({"seconds": seconds, **self.sources, "wrote": wrote, "files": list(self.checksums)})

    def _entries(self) -> dict[str, Any]:
        """Between two cells in JupyterLab the folder is not locked, so another run may have written to it."""
        entries: dict[str, Any] = self.plan.read_record()["notebooks"]
        if entries.get(self.notebook, {}) | {"seconds": 0} != self.last_seen | {"seconds": 0}:
            raise InputError(
                f"Another run has since written {self.notebook}'s results to {self.plan.folder}. "
                "Run this notebook again from its first cell."
            )
        return entries

    def _record(self, entry: dict[str, Any]) -> None:
        if entry != self.last_seen:
            self.plan.write_record({self.notebook: entry})
            self.last_seen = entry
