"""The look that all figures share."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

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


def legend(figure: Figure, axes: Any) -> None:
    """One legend, under all the panels. It may hold cases' names too."""
    entries = {name: line for view in axes.flat for line, name in zip(*view.get_legend_handles_labels(), strict=True)}
    if entries:
        drawn = figure.legend(
            entries.values(), entries, loc="outside lower left", ncols=5, frameon=False, markerscale=2
        )
        for text in drawn.get_texts():
            text.set_parse_math(False)


def scale_bar(axes: Any, units_per_mm: float = 1) -> None:
    small = FontProperties(size="x-small")
    bar = AnchoredSizeBar(
        axes.transData, 20 * units_per_mm, "20 mm", "lower right", 0.3, color="white", fontproperties=small
    )
    bar.patch.set(color="black", alpha=0.5, linewidth=0)
    axes.add_artist(bar)
