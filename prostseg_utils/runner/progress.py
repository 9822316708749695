"""Lines of progress with the time left. Whole lines, so that parallel workers can share a terminal."""

import math
import os
import sys
import time

QUIET_SECONDS = 15
# The runner sets this: progress then goes to its terminal, not into the executed notebook.
TO_TERMINAL = "PROSTSEG_PROGRESS_TO_TERMINAL"


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes:02d} min" if hours else f"{minutes} min {seconds:02d} s" if minutes else f"{seconds} s"


class Progress:
    """Counts from `done`, with `at_once` items under way. Prints now and then, and at the end unless it was quick."""

    def __init__(self, label: str, done: int = 0, at_once: int = 1) -> None:
        self.label = label
        self.done_at_start, self.at_once = done, at_once
        self.started = self.printed = time.monotonic()

    def update(self, done: int, total: int, detail: str = "") -> None:
        now = time.monotonic()
        if now - self.printed < QUIET_SECONDS and (done < total or now - self.started < 3):
            return
        self.printed = now
        spent = now - self.started
        rounds_done, rounds = (math.ceil((n - self.done_at_start) / self.at_once) for n in (done, total))
        left = spent * (rounds / rounds_done - 1)
        timing = f"took {duration(spent)}" if done == total else f"{duration(left)} left" if left else "finishing"
        self.say(f"{done}/{total}{detail}, {timing}")

    def say(self, words: str) -> None:
        stream = sys.__stdout__ if TO_TERMINAL in os.environ else sys.stdout
        print(f"    {self.label} {words}\n", end="", file=stream, flush=True)
