"""Executing a notebook with papermill, on the interpreter that is running."""

import logging
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from papermill.exceptions import PapermillExecutionError

from prostseg_utils.runner.notebooks import sources
from prostseg_utils.runner.progress import TO_TERMINAL


class NotebookError(RuntimeError):
    """A notebook failed; the message names it, the cell and the cause."""


def execute(
    source: Path,
    executed: Path,
    parameters: dict[str, Any],
    log: Path,
    keeps: Callable[[list[str]], bool] = lambda tags: True,
) -> None:
    """Run `source` and save it as `executed`. What libraries write to standard error goes to `log`.

    `keeps` says, from a cell's tags, whether it stays in.
    """
    notebook = nbformat.read(source, 4)
    notebook.cells = [cell for cell in notebook.cells if keeps(cell.metadata.get("tags", []))]
    for chatty in ("papermill", "asyncio"):  # asyncio would answer Ctrl-C with pages of traceback
        logging.getLogger(chatty).setLevel(logging.CRITICAL)
    for path in (executed, log):
        path.parent.mkdir(parents=True, exist_ok=True)
    with log.open("wb") as log_file:

        class ThisInterpreter(AsyncKernelManager):
            @property
            def kernel_spec(self) -> KernelSpec:
                # Left uncaptured, the kernel's own standard output is our terminal, where progress belongs.
                options = [
                    "-f",
                    "{connection_file}",
                    "--IPKernelApp.capture_fd_output=False",
                    "--HistoryManager.enabled=False",
                ]
                return KernelSpec(argv=[sys.executable, "-m", "ipykernel_launcher", *options], language="python")

            async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
                await super().start_kernel(**options, stderr=log_file, env=os.environ | {TO_TERMINAL: "1"})

        try:
            papermill.execute_notebook(
                notebook, executed, parameters, progress_bar=False, kernel_manager_class=ThisInterpreter
            )
        except PapermillExecutionError as error:
            notes = [line for line in map(_without_colours, error.traceback) if line.startswith("While working on")]
            cause = "\n".join([f"{error.ename}: {error.evalue}", *notes])
            raise NotebookError(_failure(executed, f"cell [{error.exec_count}]", error.source, cause, log)) from None
        except DeadKernelError:
            cells = [cell for cell in nbformat.read(executed, 4).cells if cell.cell_type == "code"]
            last = [cell for cell in cells if cell.metadata.papermill.start_time][-1]
            cause = "Python was killed, most often for lack of memory."
            raise NotebookError(
                _failure(executed, f"cell [{cells.index(last) + 1}]", last.source, cause, log)
            ) from None
    notebook = nbformat.read(executed, 4)
    # The executed copy gets shared, and these name the user's folders.
    del notebook.metadata.papermill["input_path"], notebook.metadata.papermill["output_path"]
    nbformat.write(notebook, executed)


def execute_into(folder: Path, name: str, arguments: dict[str, Any], keeps: Callable[[list[str]], bool]) -> None:
    """Execute one of the project's notebooks for the run in `folder`."""
    file = Path("notebooks", f"{name}.ipynb")
    execute(sources() / file, folder / file, arguments | {"out": str(folder)}, folder / "logs" / f"{name}.log", keeps)


def _failure(executed: Path, cell: str, code: str, cause: str, log: Path) -> str:
    excerpt = "\n".join(f"    {line}" for line in code.strip().splitlines()[:16])
    return (
        f"{executed.stem} failed in {cell}:\n{excerpt}\n{cause}\n"
        f"The traceback is in {executed}, and library messages in {log}. Finished steps are cached."
    )


def _without_colours(text: str) -> str:
    return re.sub(r"\x1b\[[0-9;]*m", "", text)
