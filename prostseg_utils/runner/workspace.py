"""Copying the notebooks and parameters out of the package, for editing."""

import shutil
from pathlib import Path

from prostseg_utils.errors import InputError
from prostseg_utils.runner.notebooks import SHIPPED, WORKSPACE_NOTE

NOTE = "While this file is here, `prostseg run` in this folder takes its notebooks/ and params/.\n"


def make_workspace(folder: Path) -> None:
    shipped = [*SHIPPED.glob("notebooks/*.ipynb"), *SHIPPED.glob("params/*.yml")]
    copies = {folder / path.relative_to(SHIPPED): path for path in sorted(shipped)}
    if taken := [str(copy) for copy in copies if copy.exists()]:
        raise InputError(f"Not overwriting {', '.join(taken)}. Choose another folder.")
    for copy, path in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    (folder / WORKSPACE_NOTE).write_text(NOTE, encoding="utf-8")
