"""The sources' twelve claims, each split into parts that one paired difference can test."""

import re
from dataclasses import replace
from typing import Any

import pandas as pd

from prostseg_utils.metrics import published
from prostseg_utils.metrics.paired import wilcoxon_p
from prostseg_utils.metrics.tables import PROMISE12_CASES
from prostseg_utils.metrics.verdicts import Evidence, Part

_NO_UNIT = "The published HD95 has no unit."
_FIXED_MEAN = "The training mean is taken as exact."
_SPREAD = "Ours is the change in a case's distance from the mean; the published is that in standard deviation."
_PUBLISHED = {
    **published.THESIS_TEST,
    **published.THESIS_FILTERS_TEST,
    **published.PAPER_UNET,
    **published.PAPER_RESNET,
    **published.PAPER_CHANNELS,
    **{m: {"dsc": (c.mean, c.sd)} for m, c in (published.THESIS_SETUPS | published.THESIS_SEARCHES_TEST).items()},
    # The paper's best thresholds are those with the best test scores.
    "threshold_best": published.PAPER_UNET["threshold_0.3"],
    "resnet_threshold_best": published.PAPER_RESNET["resnet_threshold_0.2"],
}


def _published_mean(method: str, measure: str) -> float | None:
    figures = _PUBLISHED.get(method, {})
    if measure == "dsc" and "dsc_percent" in figures:
        return figures["dsc_percent"][0] / 100
    return figures.get(measure.replace("hd95_mm", "hd95_no_unit"), (None,))[0]


def _beats(claim: int, statement: str, method: str, against: str, measure: str = "dsc", **options: Any) -> Part:
    ours, theirs = (_published_mean(name, measure) for name in (method, against))
    effect = None if ours is None or theirs is None else round(ours - theirs, 4)
    expected: Any = "higher" if measure == "dsc" else "lower"
    part = Part(claim, statement, measure, expected, effect, lambda e: e(method, measure) - e(against, measure))
    return replace(replace(part, note=_NO_UNIT) if measure == "hd95_mm" else part, **options)


def _thesis_own_rows() -> str:
    asm, cnn = published.THESIS_SEARCHES_TEST["cnn3d_asm_dgl30"], published.THESIS_SETUPS["cnn3d_setup4"]
    gains = asm.rows - cnn.rows
    return (
        f"By the thesis's own rows the gain is {gains.mean():.3f}, on {(gains > 0).sum()} of {len(gains)} cases, "
        f"with an exact p of {wilcoxon_p(gains):.2f}."
    )


def _wider_gap(statement: str, method: str, against: str) -> Part:
    def published_gap(name: str) -> float:
        return published.THESIS_FILTERS_TRAIN[name]["dsc"][0] - published.THESIS_FILTERS_TEST[name]["dsc"][0]

    def gaps(e: Evidence) -> pd.Series:
        return (e.training_dice[method] - e(method)) - (e.training_dice[against] - e(against))

    effect = round(published_gap(method) - published_gap(against), 4)
    return Part(5, statement, "training dsc − test dsc", "higher", effect, gaps, note=_FIXED_MEAN)


def _narrower(measure: str) -> Part:
    def spread(e: Evidence, method: str) -> pd.Series:
        return (e(method, measure) - e(method, measure).mean()).abs()

    asm, cnn = (_PUBLISHED[m][measure.replace("_mm", "_no_unit")][1] for m in ("cnn3d_asm", "cnn3d"))
    statement, effect = "The ASM narrows the spread between cases", round(asm - cnn, 4)
    return Part(
        11, statement, measure, "lower", effect, lambda e: spread(e, "cnn3d_asm") - spread(e, "cnn3d"), note=_SPREAD
    )


def _own_best_threshold() -> Part:
    def gains(e: Evidence) -> pd.Series:
        fixed = pd.DataFrame({m: e(m) for m in e.methods if re.fullmatch(r"threshold_[\d.]+", m)})
        return fixed.max(axis=1) - fixed[fixed.mean().idxmax()]

    table = pd.DataFrame(published.PAPER_THRESHOLDS_BY_CASE).T / 100
    effect = round((table.max(axis=1) - table["threshold_0.3"]).mean(), 4)
    note = "Both are picked with the labels, so no case can lose. The published is on the six cases of Table 1."
    return Part(7, "A case's own best threshold beats the cohort's", "dsc", "higher", effect, gains, note=note)


def _hard_cases() -> list[Part]:
    def gains(e: Evidence) -> pd.Series:
        return e("method2") - e("threshold_best")

    def extra_gains(e: Evidence) -> pd.Series:
        hard = e("cnn2d").nsmallest(len(e("cnn2d")) // 3).index
        return gains(e)[hard] - gains(e)[e("cnn2d").index.difference(hard)].mean()

    def named_gains(e: Evidence) -> pd.Series:
        return gains(e)[list(published.PAPER_HARD_CASES) if set(gains(e).index) == PROMISE12_CASES else []]

    table = pd.DataFrame(published.PAPER_METHODS_BY_CASE).T.loc[list(published.PAPER_HARD_CASES)] / 100
    effect = round((table["method2"] - table["threshold_0.3"]).mean(), 4)
    note = "Hard is the lowest third by the 2D CNN's Dice. The other cases' mean gain is taken as exact."
    return [
        Part(8, "Method 2 gains more on hard cases than on the rest", "dsc", "higher", None, extra_gains, note=note),
        Part(
            8, "Method 2 gains on PROMISE12's cases 16, 23 and 37", "dsc", "higher", effect, named_gains, "descriptive"
        ),
    ]


_METHODS = {"Method 1": "method1", "Method 2": "method2"}
CLAIMS = [
    _beats(1, "The ASM improves the 3D CNN", "cnn3d_asm", "cnn3d", note=_thesis_own_rows()),
    _beats(1, "The ASM improves the 3D CNN", "cnn3d_asm", "cnn3d", "hd95_mm"),
    _beats(1, "The trip through landmarks alone does", "cnn3d_landmarks", "cnn3d", kind="control"),
    _beats(1, "The shape model alone does", "cnn3d_shape_model", "cnn3d", kind="control"),
    *(
        _beats(2, f"The 2D CNN beats {name}", "cnn2d", rival, measure)
        for name, rival in (("the 3D CNN", "cnn3d"), ("the 3D CNN with the ASM", "cnn3d_asm"))
        for measure in ("dsc", "hd95_mm")
    ),
    *(
        _beats(3, "The 3D CNN is more coherent than the 2D CNN", "cnn3d_raw", "cnn2d_raw", measure)
        for measure in ("stray_pieces", "holes", "gaps")
    ),
    *(_beats(4, f"Training set-up 4 beats set-up {n}", "cnn3d_setup4", f"cnn3d_setup{n}") for n in (1, 2, 3)),
    _beats(5, "Twelve filters test worse than eight", "cnn3d_wide", "cnn3d_setup4", expected="lower"),
    _wider_gap("Twelve filters widen the gap", "cnn3d_wide", "cnn3d_setup4"),
    _wider_gap("Batch normalisation widens it further", "cnn3d_wide_bn", "cnn3d_wide"),
    _beats(6, "DGL-30 beats DGL-1", "cnn3d_asm_dgl30", "cnn3d_asm_dgl1"),
    _beats(6, "DGL-30 beats GL-3", "cnn3d_asm_dgl30", "cnn3d_asm_gl3"),
    _own_best_threshold(),
    _beats(7, "On the U-Net, Otsu does not beat the best threshold", "otsu", "threshold_best", expected="not higher"),
    _beats(7, "On the ResNet it does", "resnet_otsu", "resnet_threshold_best", kind="descriptive"),
    *(_beats(8, f"{name} beats the best threshold", method, "threshold_best") for name, method in _METHODS.items()),
    _beats(8, "Method 2 beats the paper's own threshold of 0.3", "method2", "threshold_0.3", kind="control"),
    *_hard_cases(),
    *(
        _beats(8, f"Method 2 does on {name} maps", f"{merge}_method2", f"{merge}_threshold_best", kind="control")
        for name, merge in (("overlap-averaged", "mean"), ("Gaussian-weighted", "gaussian"))
    ),
    *(_beats(9, f"The shape prior helps {name}", f"{m}_ps", f"{m}_p") for name, m in _METHODS.items()),
    *(_beats(9, f"The T2 channel helps {name} further", f"{m}_pst", f"{m}_ps") for name, m in _METHODS.items()),
    *(
        _beats(10, f"{name} gains on the ResNet too", f"resnet_{m}", "resnet_threshold_best", kind="descriptive")
        for name, m in _METHODS.items()
    ),
    _narrower("dsc"),
    _narrower("hd95_mm"),
    *(
        _beats(12, f"{name} errs less than the best threshold", method, "threshold_best", measure)
        for name, method in _METHODS.items()
        for measure in ("hd_mm", "arvd_percent")
    ),
    *(
        _beats(12, "Method 2 errs less than the paper's own 0.3", "method2", "threshold_0.3", measure, kind="control")
        for measure in ("hd_mm", "arvd_percent")
    ),
]
