"""The look that all figures share."""

from typing import Any

from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#56B4E9", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#F0E442", "#0072B2")


def canvas(
    title: str, rows: int, columns: int, panel_inches: tuple[float, float], **options: Any
) -> tuple[Figure, Any]:
    """A titled figure, and its axes as a 2D array."""
    figure = Figure((max(columns * panel_inches[0], 7), rows * panel_inches[1] + 0.9), layout="constrained")
    figure.suptitle(title, parse_math=False)
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def caption(axes: Any, text: str) -> None:
    """A panel's title. It may hold a case's name, which is text even if it has dollar signs."""
    axes.set_title(text, size="medium", parse_math=False)
