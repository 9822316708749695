"""The notebooks in order, with what each one reads."""

from dataclasses import dataclass
from pathlib import Path

from prostseg_utils.errors import InputError

PACKAGE = Path(__file__).parents[1]
# A wheel carries notebooks/ and params/ inside the package; a clone has them beside it.
SHIPPED = PACKAGE if (PACKAGE / "notebooks").is_dir() else PACKAGE.parent
# `prostseg init` leaves this file beside its copies.
WORKSPACE_NOTE = "prostseg-workspace.txt"
# Tags of cells. The rotations of the split keep those ablations that are also tagged ROTATED.
ABLATION, ROTATED = "ablation", "rotated"


def sources() -> Path:
    """The folder whose notebooks/ and params/ a run takes."""
    return Path.cwd() if Path(WORKSPACE_NOTE).is_file() else SHIPPED


@dataclass(frozen=True)
class Inputs:
    sections: tuple[str, ...] = ()
    notebooks: tuple[str, ...] = ()


NOTEBOOKS = {
    "00_overview": Inputs(("split",)),
    "01_preprocessing": Inputs(("split", "preprocessing")),
    "02_cnn_3d": Inputs(("cnn3d",), ("01_preprocessing",)),
    "03_cnn_2d": Inputs(("cnn2d",), ("01_preprocessing",)),
    "04_correspondence": Inputs(("correspondence",), ("02_cnn_3d",)),
    "05_active_shape_model": Inputs(("asm",), ("04_correspondence",)),
    "06_reconstruction": Inputs(("reconstruction",), ("05_active_shape_model",)),
    "07_patchwise_refinement": Inputs(("patchwise",)),
    "08_results_tables": Inputs((), ("03_cnn_2d", "06_reconstruction", "07_patchwise_refinement")),
    "09_beyond_the_papers": Inputs(("segmenter", "guided_search"), ("08_results_tables",)),
    "10_segment_your_scan": Inputs(),
}
BEYOND_MAIN = ("09_beyond_the_papers",)
# What `prostseg segment --method` takes, and the notebook that finishes each.
METHODS = {
    "segmenter": "09_beyond_the_papers",
    "cnn3d": "02_cnn_3d",
    "cnn3d_asm": "06_reconstruction",
    "cnn2d": "03_cnn_2d",
    "method1": "07_patchwise_refinement",
    "method2": "07_patchwise_refinement",
}


def select(only: list[str], main_only: bool = False) -> list[str]:
    """The notebooks that `--only` names, by number or in full, in order. If it names none: all, or the main ones."""
    by_number = {name[:2]: name for name in NOTEBOOKS}
    wanted = {Path(part.strip()).stem.zfill(2) for entry in only for part in entry.split(",")}
    if unknown := wanted - by_number.keys() - NOTEBOOKS.keys():
        raise InputError(f"No notebook {', '.join(sorted(unknown))}. There are: {', '.join(NOTEBOOKS)}.")
    if only:
        return [name for number, name in by_number.items() if wanted & {number, name}]
    return [name for name in NOTEBOOKS if not (main_only and name in BEYOND_MAIN)]


def upstream(notebook: str) -> list[str]:
    """Every notebook whose results reach this one, in order."""
    needed = {name for direct in NOTEBOOKS[notebook].notebooks for name in (direct, *upstream(direct))}
    return sorted(needed)
