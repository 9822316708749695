"""The notebooks in order, with what each one reads."""

from dataclasses import dataclass
from pathlib import Path

from prostseg_utils.errors import InputError

PACKAGE = Path(__file__).parents[1]
# A wheel carries notebooks/ and params/ inside the package; a clone has them beside it.
SHIPPED = PACKAGE if (PACKAGE / "notebooks").is_dir() else PACKAGE.parent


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
}


def select(only: list[str]) -> list[str]:
    """The notebooks that `--only` names, by number or in full, in order; all if it names none."""
    by_number = {name[:2]: name for name in NOTEBOOKS}
    wanted = {Path(part.strip()).stem.zfill(2) for entry in only for part in entry.split(",")}
    if unknown := wanted - by_number.keys() - NOTEBOOKS.keys():
        raise InputError(f"No notebook {', '.join(sorted(unknown))}. There are: {', '.join(NOTEBOOKS)}.")
    return [name for number, name in by_number.items() if not only or wanted & {number, name}]


def upstream(notebook: str) -> list[str]:
    """Every notebook whose results reach this one, in order."""
    needed = {name for direct in NOTEBOOKS[notebook].notebooks for name in (direct, *upstream(direct))}
    return sorted(needed)
