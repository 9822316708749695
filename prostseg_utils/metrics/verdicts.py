"""Judging a claim from case-by-case differences."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from prostseg_utils.metrics.paired import detectable_effect, holm, interval, wilcoxon_p

SIGNIFICANCE = 0.05
NEGLIGIBLE_DICE = 0.01
COLUMNS = [
    *("claim", "statement", "measure", "expected", "published_effect", "effect", "ci_low", "ci_high"),
    *("p", "p_holm", "detectable_effect", "cases", "cases_higher", "cases_lower", "verdict", "note"),
]


class Evidence:
    """Rows like those of `metrics.csv`. Asking for a method that was not run raises KeyError."""

    def __init__(self, rows: pd.DataFrame) -> None:
        unseen = rows[rows["split"].isin(["test", "cv"])]
        # A method's pooled rotations hold its first rotation's test cases too.
        pooled = unseen.assign(method=unseen["method"].str.removesuffix("_rotated"))
        self._unseen = pooled.drop_duplicates(["method", "case"]).set_index(["method", "case"]).sort_index()
        self.training_dice = rows[rows["split"] == "train"].groupby("method")["dsc"].mean()
        self.methods = list(self._unseen.index.unique("method"))

    def __call__(self, method: str, measure: str = "dsc") -> pd.Series:
        """By case, for the cases that the method never saw."""
        return self._unseen.loc[method][measure]


@dataclass(frozen=True)
class Part:
    """One testable part of a claim. Only a "test" gets a verdict, and counts in Holm's correction."""

    claim: int
    statement: str
    measure: str
    expected: Literal["higher", "lower", "not higher"]
    published_effect: float | None
    differences: Callable[[Evidence], pd.Series]
    kind: Literal["test", "control", "descriptive"] = "test"
    note: str = ""


def judge(parts: Sequence[Part], rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    evidence = Evidence(rows)
    table = pd.DataFrame([vars(part) | _measure(part, evidence, seed) for part in parts], columns=[*COLUMNS, "kind"])
    tested = (table["kind"] == "test") & (table["cases"] > 0)
    table.loc[tested, "p_holm"] = holm(table["p"][tested].to_numpy())
    table["verdict"] = [_verdict(row) for row in table.itertuples()]
    return table[COLUMNS].astype({"cases_higher": "Int64", "cases_lower": "Int64"})


def _measure(part: Part, evidence: Evidence, seed: int) -> dict[str, Any]:
    try:
        gains = part.differences(evidence).dropna().to_numpy(float)
    except KeyError:
        gains = np.empty(0)
    if not len(gains):
        return {"cases": 0}
    low, high = interval(gains, seed)
    counts = {"cases": len(gains), "cases_higher": (gains > 0).sum(), "cases_lower": (gains < 0).sum()}
    tests = {"p": wilcoxon_p(gains), "detectable_effect": detectable_effect(gains)}
    return {"effect": gains.mean(), "ci_low": low, "ci_high": high} | counts | tests


def _verdict(row: Any) -> str:
    if not row.cases:
        return "not run"
    if row.kind != "test":
        return str(row.kind)
    if row.expected == "not higher" and row.ci_high < NEGLIGIBLE_DICE:
        return "supported"
    if row.p_holm >= SIGNIFICANCE or row.effect == 0:
        return "inconclusive"
    if (row.effect > 0) != (row.expected == "higher"):
        return "contradicted"
    return "inconclusive" if row.expected == "not higher" else "supported"
