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
        low, high = _interval(gains, seed) if len(gains) > 1 else (np.nan, np.nan)
        table.append((method, against, len(gains), gains.mean(), low, high))
    return pd.DataFrame(
        table, columns=["method", "against", "shared_cases", *(f"{column}_{k}" for k in ("gain", "low", "high"))]
    )


def _interval(gains: np.ndarray, seed: int) -> tuple[float, float]:
    result = stats.bootstrap((gains,), np.mean, method="percentile", random_state=np.random.default_rng(seed))
    return result.confidence_interval.low, result.confidence_interval.high
