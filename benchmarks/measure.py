"""Time and memory, of a command or of one side of a comparison. Both environments import this."""

import json
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

# Reads its inputs from a folder, and returns the work to be timed.
Task = Callable[[Path], Callable[[], Any]]


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_gb: float
    output: Any

    def __str__(self) -> str:
        return f"{shown(self.seconds)}, {self.peak_gb:.2f} GB"


def shown(seconds: float) -> str:
    if seconds >= 300:
        return f"{seconds / 60:.1f} min"
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{1e3 * seconds:.2g} ms"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*columns: str) -> None:
    print()
    row(*columns)
    row(*["---"] * len(columns))


def command(*arguments: object, environment: Mapping[str, str] | None = None) -> Measured:
    """A whole process. Its memory is that of all its descendants too, with shared pages counted once."""
    import psutil

    peak_bytes, ended = 0, threading.Event()

    def watch() -> None:
        nonlocal peak_bytes
        # Looking costs a few ms, so it thins out.
        while not ended.wait(min(1, 0.05 + (time.perf_counter() - started) / 50)):
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(member.memory_full_info().pss for member in family))

    started = time.perf_counter()
    process = psutil.Popen(
        list(map(str, arguments)), env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    threading.Thread(target=watch, daemon=True).start()
    output, errors = process.communicate()
    seconds = time.perf_counter() - started
    ended.set()
    if process.returncode:
        raise SystemExit(f"{' '.join(map(str, arguments))} failed:\n{output[-2000:]}{errors[-3000:]}")
    return Measured(seconds, peak_bytes / 1e9, output)


def median_of(runs: Sequence[Measured]) -> Measured:
    return Measured(float(np.median([run.seconds for run in runs])), max(run.peak_gb for run in runs), runs[0].output)


def side(python: object, script: str, task: str, inputs: Path) -> Measured:
    """One task of a script that calls `serve`, in a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result.npy")
        whole = command(python, Path(__file__).with_name(script), task, inputs, result)
        seconds, peak_gb = json.loads(whole.output.splitlines()[-1])
        return Measured(seconds, peak_gb, np.load(result))


def serve(tasks: Mapping[str, Task]) -> None:
    """The best of five, or of as many as fit into 5 s. Loading the inputs is not timed."""
    task, inputs, result = sys.argv[1:]
    work, times = tasks[task](Path(inputs)), list[float]()
    while len(times) < 5 and sum(times) < 5:
        started = time.perf_counter()
        output = work()
        times.append(time.perf_counter() - started)
    np.save(result, output)
    print(json.dumps([min(times), own_peak_gb()]))


def own_peak_gb() -> float:
    # `ru_maxrss` would start at the parent's.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e9
