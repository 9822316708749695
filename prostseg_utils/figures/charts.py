"""Curves, histograms and per-case scores."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from prostseg_utils.figures.canvas import COLOURS, canvas, caption
from prostseg_utils.preprocess.intensity import Histogram


def learning_curves(title: str, history: Sequence[Mapping[str, float]], metric: str) -> Figure:
    """Loss and `metric` by epoch. A cross marks the lowest validation loss, whose weights are kept."""
    epochs = pd.DataFrame(history, index=range(1, len(history) + 1))
    figure, axes = canvas(title, 1, 2, (4.6, 3))
    for name, view in zip(("loss", metric), axes[0], strict=True):
        view.plot(epochs[name], color=COLOURS[0], label="training")
        view.plot(epochs[f"val_{name}"], color=COLOURS[1], label="validation")
        best = int(epochs["val_loss"].argmin()) + 1
        view.plot(best, epochs[f"val_{name}"][best], "x", color="black", markersize=9, label="kept")
        view.set(xlabel="epoch", ylabel=name)
    axes[0, 0].set(yscale="log")
    axes[0, 0].legend(frameon=False)
    return figure


def line_bundles(
    title: str, x: np.ndarray, bundles: Mapping[str, np.ndarray], xlabel: str, ylabel: str, one_scale: bool = True
) -> Figure:
    """One panel for each named (lines, samples) array."""
    figure, axes = canvas(title, 1, len(bundles), (4.2, 3), sharey=one_scale)
    for (name, lines), view in zip(bundles.items(), axes[0], strict=True):
        view.plot(x, lines.T, linewidth=1)
        view.set(xlabel=xlabel)
        caption(view, name)
    axes[0, 0].set(ylabel=ylabel)
    return figure


def intensity_histograms(title: str, histograms: Mapping[str, Histogram]) -> Figure:
    figure, axes = canvas(title, 1, len(histograms), (4.6, 3))
    for (name, histogram), view in zip(histograms.items(), axes[0], strict=True):
        view.plot(histogram.intensities, histogram.counts, color=COLOURS[0], label="histogram")
        view.plot(histogram.intensities, histogram.smoothed, color=COLOURS[1], label="smoothed")
        if histogram.valley is not None:
            view.axvline(histogram.valley, color="black", linestyle="--", label="valley")
        view.set(xlabel="intensity after N4", ylabel="voxels", ylim=0)
        view.legend(frameon=False)
        caption(view, name)
    return figure


def probability_histograms(title: str, maps: Mapping[str, np.ndarray], thresholds: Sequence[float]) -> Figure:
    """The band spans the fixed thresholds: voxels in it change sides with the choice."""
    figure, axes = canvas(title, 1, len(maps), (3.6, 2.8), sharey=True)
    for (name, probabilities), view in zip(maps.items(), axes[0], strict=True):
        view.hist(probabilities.ravel(), 50, (0, 1), log=True, color=COLOURS[0])
        view.axvspan(min(thresholds), max(thresholds), color=COLOURS[1], alpha=0.25)
        view.set(xlabel="value of the map")
        caption(view, name)
    axes[0, 0].set(ylabel="voxels")
    return figure


def paired_scores(title: str, rows: pd.DataFrame, columns: Mapping[str, str]) -> Figure:
    """A grey line follows each case across the methods. `columns` maps column names to axis labels."""
    figure, axes = canvas(title, 1, len(columns), (5.2, 3.8))
    methods = rows["method"].unique().tolist()
    for (column, label), view in zip(columns.items(), axes[0], strict=True):
        scores = rows.pivot(index="method", columns="case", values=column).loc[methods]
        view.plot(methods, scores, color="0.7", marker=".", linewidth=0.6)
        view.plot(methods, scores.mean(axis=1), color=COLOURS[4], marker="D", linewidth=2, label="mean")
        view.set(ylabel=label)
        view.tick_params(axis="x", rotation=25)
    axes[0, 0].legend(frameon=False)
    return figure


def curves(title: str, tables: Mapping[str, pd.DataFrame], x: str, columns: Mapping[str, str]) -> Figure:
    """A panel for each of `columns`, which maps names to axis labels, and in it a line for each table."""
    figure, axes = canvas(title, 1, len(columns), (3.8, 3))
    for (column, label), view in zip(columns.items(), axes[0], strict=True):
        for (name, table), colour in zip(tables.items(), COLOURS, strict=False):
            view.plot(table[x], table[column], color=colour, label=name)
        view.set(xlabel=x, ylabel=label)
    axes[0, 0].legend(frameon=False)
    return figure


def dice_against_doubts(title: str, rows: pd.DataFrame, limits: Mapping[str, float]) -> Figure:
    """A point a case. A dashed line is that measure's limit; a cross is a case flagged for any reason."""
    figure, axes = canvas(title, 1, len(limits), (3.8, 3.2), sharey=True)
    passed = rows["quality"] == "ok"
    for (column, limit), view in zip(limits.items(), axes[0], strict=True):
        view.plot(rows[column][passed], rows["dsc"][passed], "o", color=COLOURS[0], label="ok")
        view.plot(rows[column][~passed], rows["dsc"][~passed], "x", color=COLOURS[4], label="flagged")
        view.axvline(limit, color="black", linestyle="--")
        view.set(xlabel=column)
        view.locator_params(nbins=5)
    axes[0, 0].set(ylabel="Dice")
    axes[0, 0].legend(frameon=False)
    return figure


def intervals(title: str, pairs: pd.DataFrame) -> Figure:
    """Rows of `paired_differences` for Dice: each mean gain, with its interval."""
    figure, axes = canvas(title, 1, 1, (9, 0.32 * len(pairs) + 0.5))
    names = [f"{row.method} − {row.against} (n = {row.shared_cases})" for row in pairs.itertuples()]
    view = axes[0, 0]
    view.hlines(names, pairs["dsc_low"], pairs["dsc_high"], color=COLOURS[0], linewidth=3)
    view.plot(pairs["dsc_gain"], names, "o", color=COLOURS[6])
    view.axvline(0, color="black", linewidth=0.8)
    view.set(xlabel="difference in Dice, with its 95% interval")
    view.yaxis.set_inverted(True)
    return figure
