"""Executing the notebooks from a cell, as on Kaggle and Colab."""

import os
import subprocess
import sys
from collections.abc import Sequence
from html import escape

from IPython.display import HTML

from prostseg_utils.runner.plan import Plan
from prostseg_utils.runner.progress import TO_TERMINAL

_COMMAND = "import sys; from prostseg_utils.cli import main; sys.exit(main())"


def run_here(
    notebooks: str | int | Sequence[str | int] | None, plan: Plan, overrides: Sequence[str], dask: str | None
) -> HTML | None:
    """Run "all", "main" or the notebooks named, with their progress in the cell, and return the report."""
    if not notebooks or TO_TERMINAL in os.environ:  # under the runner, this notebook would start itself again
        return None
    names = [str(name) for name in ([notebooks] if isinstance(notebooks, str | int) else notebooks)]
    options = [f"--data={plan.data}", f"--profile={plan.profile}", f"--out={plan.folder}"]
    options += [] if names == ["all"] else ["--main-only"] if names == ["main"] else ["--only", *names]
    options += [f"--set={override}" for override in overrides] + ([f"--dask={dask}"] if dask else [])
    command = [sys.executable, "-c", _COMMAND, "run", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            for line in process.stdout or ():
                print(line, end="", flush=True)
            process.wait()
        finally:
            process.terminate()  # the stop button interrupts only this cell
    if process.returncode:
        raise RuntimeError("The run stopped; the lines above say why.")
    page = escape((plan.folder / "report.html").read_text(encoding="utf-8"))
    return HTML(f'<div><iframe srcdoc="{page}" width="100%" height="800"></iframe></div>')
