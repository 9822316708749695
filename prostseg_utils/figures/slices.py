"""Slices of scans, with outlines and landmarks on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from prostseg_utils.data.volume import Volume
from prostseg_utils.figures.canvas import COLOURS, canvas, caption, legend, scale_bar
from prostseg_utils.metrics.scores import dice
from prostseg_utils.metrics.tables import ranked_cases

PLANES = {"axial": 0, "sagittal": 2, "coronal": 1}
# What lies at a picture's left and top: the patient's right, anterior, superior.
_SIDES = {"axial": "RA", "sagittal": "AS", "coronal": "RS"}


@dataclass(frozen=True)
class Panel:
    """The slice of `image` through `at_mm`, a point of the scan's frame.

    `width_mm` zooms in around that point. `heat` shows values from 0 to 1 in colour. `points` are (n, 3) and
    `segments` (n, 2, 3); those that start near the slice are drawn.
    """

    title: str
    image: Volume
    at_mm: np.ndarray
    outlines: Mapping[str, Volume] = field(default_factory=dict)
    points: Mapping[str, np.ndarray] = field(default_factory=dict)
    plane: str = "axial"
    width_mm: float | None = None
    heat: bool = False
    segments: Mapping[str, np.ndarray] = field(default_factory=dict)


def gland_centre(mask: Volume, level: float | None = None) -> np.ndarray:
    """The mask's centroid in the scan's frame; with `level`, moved to that share of the way from apex to base."""
    points_mm = mask.grid.indices_to_frame(np.argwhere(mask.voxels))
    centre_mm = points_mm.mean(axis=0)
    if level is not None:
        centre_mm[2] = points_mm[:, 2].min() + level * np.ptp(points_mm[:, 2])
    return centre_mm


def slice_grid(title: str, rows: Sequence[Sequence[Panel]]) -> Figure:
    """Panels as a radiologist views them: the patient's right on the left, front or head at the top."""
    figure, axes = canvas(title, len(rows), max(map(len, rows)), (2.9, 3.0))
    names = dict.fromkeys(
        name for row in rows for panel in row for name in (*panel.outlines, *panel.points, *panel.segments)
    )
    colours = dict(zip(names, COLOURS, strict=False))
    for panel_axes in axes.flat:
        panel_axes.set_axis_off()
    for row, row_axes in zip(rows, axes, strict=True):
        for panel, panel_axes in zip(row, row_axes, strict=False):
            _draw(panel, panel_axes, colours)
    for name, colour in colours.items():
        axes[0, 0].plot([], [], color=colour, label=name)
    legend(figure, axes)
    return figure


def ranked_examples(
    title: str,
    images: Mapping[str, Volume],
    labels: Mapping[str, Volume],
    masks: Mapping[str, Volume],
    cases: Sequence[str],
) -> Figure:
    """The worst, median and best of `cases` by Dice: three axial slices of each, and a side view."""
    scores = {case: dice(masks[case].voxels, labels[case].voxels) for case in cases}
    rows = []
    for rank, case in ranked_cases(scores).items():
        image, label = images[case], labels[case]
        outlines = {"label": label, "prediction": masks[case]}
        levels = {f"{case} ({rank}), apex": 0.15, "mid-gland": 0.5, "base": 0.85}
        row = [Panel(name, image, gland_centre(label, level), outlines, width_mm=110) for name, level in levels.items()]
        side = f"sagittal; Dice {scores[case]:.3f}"
        rows.append([*row, Panel(side, image, gland_centre(label), outlines, plane="sagittal", width_mm=110)])
    return slice_grid(title, rows)


def picture_grid(
    title: str, rows: Sequence[Mapping[str, np.ndarray]], pixel_mm: float | None = None, colour_map: str = "gray"
) -> Figure:
    """Plain 2D arrays, each under its name. With `pixel_mm`, the first has a scale bar."""
    figure, axes = canvas(title, len(rows), max(map(len, rows)), (2.0, 2.2))
    for panel_axes in axes.flat:
        panel_axes.set_axis_off()
    for row, row_axes in zip(rows, axes, strict=True):
        for (name, picture), panel_axes in zip(row.items(), row_axes, strict=False):
            show_picture(panel_axes, name, picture, colour_map)
    if pixel_mm:
        scale_bar(axes[0, 0], 1 / pixel_mm)
    return figure


def show_picture(axes: Any, name: str, picture: np.ndarray, colour_map: str = "gray") -> None:
    # Masks and maps lie in 0–1. Images are windowed, because a coil outshines the rest.
    low, high = (0, 1) if 0 <= picture.min() <= picture.max() < 1.01 else np.percentile(picture, [0.5, 99.5])
    axes.imshow(picture, cmap=colour_map, vmin=low, vmax=high)
    caption(axes, name)


def _cut(volume: Volume, panel: Panel) -> tuple[np.ndarray, list[np.ndarray]]:
    """The panel's slice, and the mm of its rows and columns."""
    axial, axis = volume.as_axial(), PLANES[panel.plane]
    ticks_mm = [
        (np.arange(n) - (n - 1) / 2) * mm for n, mm in zip(axial.grid.shape, axial.grid.spacing_mm, strict=True)
    ]
    index = np.abs(ticks_mm.pop(axis) - panel.at_mm[2 - axis]).argmin()
    return axial.voxels.take(index, axis).astype(float), ticks_mm


def _draw(panel: Panel, axes: Any, colours: dict[str, str]) -> None:
    picture, (rows_mm, columns_mm) = _cut(panel.image, panel)
    low, high = (0, 1) if panel.heat or panel.image.voxels.dtype == bool else np.percentile(picture, [0.5, 99.5])
    shown = axes.pcolormesh(columns_mm, rows_mm, picture, cmap="viridis" if panel.heat else "gray", vmin=low, vmax=high)
    if panel.heat:
        axes.figure.colorbar(shown, ax=axes, shrink=0.7, label="probability")
    for name, mask in panel.outlines.items():
        outline, ticks_mm = _cut(mask, panel)
        if outline.any():
            # A border of zeros closes the outline of a mask that reaches the scan's edge.
            padded_mm = [np.pad(ticks, 1, "reflect", reflect_type="odd") for ticks in ticks_mm[::-1]]
            axes.contour(*padded_mm, np.pad(outline, 1), [0.5], colors=colours[name], linewidths=1.3)
    normal = 2 - PLANES[panel.plane]
    for name, points_mm in panel.points.items():
        near = np.abs(points_mm[:, normal] - panel.at_mm[normal]) < 1.5
        axes.scatter(*np.delete(points_mm[near], normal, axis=1).T, s=5, color=colours[name])
    for name, segments_mm in panel.segments.items():
        near = np.abs(segments_mm[:, 0, normal] - panel.at_mm[normal]) < 1.5
        axes.add_collection(
            LineCollection(list(np.delete(segments_mm[near], normal, axis=2)), color=colours[name], linewidths=1)
        )
    shade = {"color": "black", "alpha": 0.5, "linewidth": 0, "pad": 1.5}
    for letter, place in zip(_SIDES[panel.plane], ((0.04, 0.5), (0.5, 0.94)), strict=True):
        style = {"color": "white", "size": "small", "ha": "center", "va": "center", "bbox": shade}
        axes.text(*place, letter, transform=axes.transAxes, **style)
    scale_bar(axes)
    if panel.width_mm:
        across_mm, up_mm = np.delete(panel.at_mm, normal)[:, None] + np.array([-0.5, 0.5]) * panel.width_mm
        axes.set(xlim=across_mm, ylim=up_mm)
    axes.set_aspect("equal")
    axes.yaxis.set_inverted(panel.plane == "axial")
    caption(axes, panel.title)
