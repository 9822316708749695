"""Flow charts and network diagrams, drawn from what a run really holds."""

from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import ConnectionPatch

from prostseg_utils.figures.canvas import COLOURS, canvas, legend, scale_bar
from prostseg_utils.figures.slices import show_picture

Layer = tuple[str, tuple[int, ...], int]
_ARROW: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 14, "color": "0.25"}


def flow_chart(title: str, boxes: Mapping[str, tuple[float, float, str]], paths: Sequence[Sequence[str]]) -> Figure:
    """`boxes` gives each name its column, row and second line. Arrows follow each path of names."""
    columns, rows = np.max([box[:2] for box in boxes.values()], axis=0) + 1
    figure, view = _board(title, columns, rows, (2.25, 1.05))
    drawn = {name: _box(view, x, y, f"{name}\n{detail}", COLOURS[0]) for name, (x, y, detail) in boxes.items()}
    for start, end in (pair for path in paths for pair in pairwise(path)):
        _join(view, drawn[start], drawn[end])
    return figure


def picture_flow(title: str, rows: Mapping[str, Mapping[str, np.ndarray]], pixel_mm: float) -> Figure:
    """Each named row is a sequence of pictures, joined by arrows."""
    figure, axes = canvas(title, len(rows), max(map(len, rows.values())), (2.5, 2.4), gridspec_kw={"wspace": 0.16})
    for (row_name, pictures), row in zip(rows.items(), axes, strict=True):
        for view in row:
            view.set_axis_off()
        for (name, picture), view in zip(pictures.items(), row, strict=False):
            show_picture(view, name, picture)
            scale_bar(view, 1 / pixel_mm)
        row[0].text(-0.05, 0.5, row_name, transform=row[0].transAxes, rotation=90, ha="right", va="center")
        for left, right in pairwise(row[: len(pictures)]):
            figure.add_artist(ConnectionPatch((1.02, 0.5), (-0.02, 0.5), left.transAxes, right.transAxes, **_ARROW))
    return figure


def unet_diagram(title: str, layers: Sequence[Layer]) -> Figure:
    """A box for each run of layers at one resolution, from `nets.unet.list_layers`."""
    stages = [list(run) for _, run in groupby(layers, key=lambda layer: layer[1][:-1])]
    sizes = sorted({stage[0][1][:-1] for stage in stages}, reverse=True)
    figure, view = _board(title, len(stages) / 2 + 0.5, len(sizes), (2.3, 1.15))
    boxes = []
    for number, stage in enumerate(stages):
        widths = [shape[-1] for kind, shape, _ in stage if kind in ("Conv2D", "Conv3D")]
        channels = " → ".join(str(width) for width, _ in groupby(widths))
        size = stage[0][1][:-1]
        text = f"{' × '.join(map(str, size))}\nconvolutions: {len(widths)}\nchannels: {channels}"
        boxes.append(_box(view, number / 2, sizes.index(size), text, COLOURS[number >= len(sizes)]))
    for start, end in pairwise(boxes):
        _join(view, start, end)
    for number, stage in enumerate(stages):
        if any(kind == "Concatenate" for kind, _, _ in stage):
            _join(view, boxes[sizes.index(stage[0][1][:-1])], boxes[number], linestyle="--")
    view.plot([], [], "s", color=COLOURS[0], label="encoder")
    view.plot([], [], "s", color=COLOURS[1], label="decoder")
    view.plot([], [], "--", color=_ARROW["color"], label="skip connection")
    legend(figure, np.array([view]))
    return figure


def _board(title: str, columns: float, rows: float, cell_inches: tuple[float, float]) -> tuple[Figure, Any]:
    figure, axes = canvas(title, 1, 1, (columns * cell_inches[0], rows * cell_inches[1]))
    axes[0, 0].set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5))
    axes[0, 0].set_axis_off()
    return figure, axes[0, 0]


def _box(view: Any, x: float, y: float, text: str, colour: str) -> Any:
    frame = {"boxstyle": "round,pad=0.5", "facecolor": to_rgba(colour, 0.25), "edgecolor": colour}
    return view.text(x, y, text, ha="center", va="center", bbox=frame, size=9.5, parse_math=False)


def _join(view: Any, start: Any, end: Any, **style: Any) -> None:
    ends = {"patchA": start.get_bbox_patch(), "patchB": end.get_bbox_patch()}
    view.annotate("", end.get_position(), start.get_position(), arrowprops=_ARROW | ends | style, zorder=4)
