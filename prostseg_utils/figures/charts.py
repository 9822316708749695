"""Curves, histograms and per-case scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from prostseg_utils.figures.canvas import COLOURS, canvas, caption


@dataclass(frozen=True)
class Lines:
    """Named curves over one `x`, and named places on that axis."""

    x: np.ndarray
    curves: Mapping[str, np.ndarray]
    marks: Mapping[str, float | None] = field(default_factory=dict)


def learning_curves(title: str, histories: Mapping[str, Sequence[Mapping[str, float]]], metric: str) -> Figure:
    """A row a training: loss and `metric` by epoch. A cross marks the epoch whose weights are kept."""
    figure, axes = canvas(title, len(histories), 2, (4.6, 2.8), sharex=True, sharey="col")
    for (training, history), row in zip(histories.items(), axes, strict=True):
        epochs = pd.DataFrame(history, index=range(1, len(history) + 1))
        for name, view in zip(("loss", metric), row, strict=True):
            view.plot(epochs[name], color=COLOURS[0], label="training")
            view.plot(epochs[f"val_{name}"], color=COLOURS[1], label="validation")
            best = int(epochs["val_loss"].argmin()) + 1
            view.plot(best, epochs[f"val_{name}"][best], "x", color="black", markersize=9, label="kept")
            view.set(ylabel=name)
            caption(view, training)
    for view in axes[-1]:
        view.set(xlabel="epoch")
    axes[0, 0].set(yscale="log")
    axes[0, 0].legend(frameon=False)
    return figure


def line_bundles(
    title: str, x: np.ndarray, bundles: Mapping[str, np.ndarray], xlabel: str, ylabel: str, one_scale: bool = True
) -> Figure:
    """One panel for each named (lines, samples) array."""
    figure, axes = canvas(title, 1, len(bundles), (4.2, 3), sharey=one_scale)
    for (name, lines), view in zip(bundles.items(), axes[0], strict=True):
        view.plot(x, lines.T, color=COLOURS[6], alpha=0.5, linewidth=1)
        view.set(xlabel=xlabel)
        caption(view, name)
    axes[0, 0].set(ylabel=ylabel)
    return figure


def marked_lines(title: str, panels: Mapping[str, Lines], xlabel: str, ylabel: str) -> Figure:
    figure, axes = canvas(title, 1, len(panels), (4.8, 3.2))
    for (name, lines), view in zip(panels.items(), axes[0], strict=True):
        for (label, y), colour in zip(lines.curves.items(), COLOURS, strict=False):
            view.plot(lines.x, y, color=colour, label=label)
        for label, x in lines.marks.items():
            if x is not None:
                view.axvline(x, color="0.4", linestyle="--", linewidth=0.8)
                place = {"xycoords": view.get_xaxis_transform(), "xytext": (3, 0), "textcoords": "offset points"}
                view.annotate(label, (x, 0.03), rotation=90, size="small", **place)
        view.set(xlabel=xlabel, ylabel=ylabel)
        view.legend(frameon=False)
        caption(view, name)
    return figure


def probability_histograms(title: str, maps: Mapping[str, np.ndarray], thresholds: Sequence[float]) -> Figure:
    """The band spans the fixed thresholds: voxels in it change sides with the choice."""
    figure, axes = canvas(title, 1, len(maps), (3.6, 2.8), sharey=True)
    for (name, probabilities), view in zip(maps.items(), axes[0], strict=True):
        view.hist(probabilities.ravel(), 50, (0, 1), log=True, color=COLOURS[0])
        view.axvspan(min(thresholds), max(thresholds), color=COLOURS[1], alpha=0.25, label="the fixed thresholds")
        view.set(xlabel="value of the map")
        caption(view, name)
    axes[0, 0].set(ylabel="voxels")
    axes[0, 0].legend(frameon=False)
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


def claim_intervals(title: str, claims: pd.DataFrame) -> Figure:
    """The claims about Dice: our effect and its interval, beside the published effect."""
    rows = claims[claims["measure"].str.contains("dsc") & (claims["cases"] > 0)]
    figure, axes = canvas(title, 1, 1, (11, 0.27 * len(rows) + 0.7))
    view, heights = axes[0, 0], np.arange(len(rows))
    view.hlines(heights, rows["ci_low"], rows["ci_high"], color=COLOURS[0], linewidth=3, label="95% interval")
    view.plot(rows["effect"], heights, "o", color=COLOURS[6], label="ours")
    view.plot(rows["published_effect"].astype(float), heights, "x", color=COLOURS[4], label="published")
    view.axvline(0, color="black", linewidth=0.8)
    view.set_yticks(heights, [f"{row.claim}. {row.statement} (n = {row.cases})" for row in rows.itertuples()])
    view.secondary_yaxis("right").set_yticks(heights, rows["verdict"])
    view.set(xlabel="difference in Dice", ylim=(len(rows) - 0.4, -0.6))
    figure.legend(loc="outside lower left", ncols=3, frameon=False)
    return figure
