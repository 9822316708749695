"""Time `prostseg segment` as a whole process, and the function, on the scans given.

    python benchmarks/segment.py SCAN [SCAN ...]

Run it on an idle Linux machine. Each time is the median of five.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from prostseg_utils import segment
from prostseg_utils.data.scans import read_scan

FURTHER_SCANS = 5


def command(scan, copies):
    """Seconds and peak GB for one process that segments `copies` of the scan."""
    with tempfile.TemporaryDirectory() as folder:
        scans = [Path(folder, f"{number}{scan.name}") for number in range(copies)]
        for link in scans:
            link.symlink_to(scan.resolve())
        program = Path(sys.executable).with_name("prostseg")
        started = time.perf_counter()
        process = subprocess.Popen([program, "segment", *scans, "-o", Path(folder, "out")], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        return time.perf_counter() - started, usage.ru_maxrss / 1e6


def function(scan):
    started = time.perf_counter()
    segment(scan)
    return time.perf_counter() - started


if __name__ == "__main__":
    scans = [Path(scan) for scan in sys.argv[1:]]
    # All commands first: a child's peak memory starts at its parent's.
    runs = {scan: [[command(scan, n) for _ in range(5)] for n in (1, 1 + FURTHER_SCANS)] for scan in scans}
    print("| Scan | Command | Each further scan | Function | Peak memory |")
    for scan, (one, many) in runs.items():
        first_s, all_s = (statistics.median(seconds for seconds, _ in times) for times in (one, many))
        function_s = statistics.median(function(scan) for _ in range(5))
        print(
            f"| {read_scan(scan).image.grid} | {first_s:.2f} s | {(all_s - first_s) / FURTHER_SCANS:.2f} s "
            f"| {function_s:.2f} s | {max(gb for _, gb in many):.2f} GB |"
        )
