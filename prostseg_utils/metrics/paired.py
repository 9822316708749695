"""Comparing two methods case by case."""

from itertools import permutations

import numpy as np
import pandas as pd
from scipy import stats


def paired_differences(rows: pd.DataFrame, column: str, seed: int) -> pd.DataFrame:
    """For each pair of methods, the mean of `method` − `against` on the cases that both have, with its 95% interval."""
    scores = rows.pivot(index="case", columns="method", values=column)
    table = []
    for method, against in permutations(rows["method"].unique(), 2):
        gains = (scores[method] - scores[against]).dropna().to_numpy()
        low, high = interval(gains, seed)
        table.append((method, against, len(gains), gains.mean(), low, high))
    return pd.DataFrame(
        table, columns=["method", "against", "shared_cases", *(f"{column}_{k}" for k in ("gain", "low", "high"))]
    )


def interval(gains: np.ndarray, seed: int) -> tuple[float, float]:
    """The 95% bootstrap interval of the mean."""
    if len(gains) < 2:
        return np.nan, np.nan
    result = stats.bootstrap((gains,), np.mean, method="percentile", random_state=np.random.default_rng(seed))
    return result.confidence_interval.low, result.confidence_interval.high


def wilcoxon_p(gains: np.ndarray) -> float:
    """Two-sided. Cases that did not change are left out, and if none changed there is no evidence."""
    changed = gains[gains != 0]
    return float(stats.wilcoxon(changed).pvalue) if len(changed) else 1.0


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's step-down correction."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)


def detectable_effect(gains: np.ndarray) -> float:
    """The mean gain that a paired t-test at 0.05 would find four times in five, given this many cases and spread."""
    if len(gains) < 2:
        return np.nan
    return float(stats.t.ppf([0.975, 0.8], len(gains) - 1).sum() * stats.sem(gains))
