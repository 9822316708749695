"""Per-case scores as tables, and their summaries beside the published figures."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from prostseg_utils.data.text import spreadsheet_safe
from prostseg_utils.metrics.published import Column

THESIS_METHODS = ("cnn3d", "cnn3d_landmarks", "cnn3d_shape_model", "cnn3d_asm", "cnn2d")
PROMISE12_CASES = {f"Case{number:02d}" for number in range(50)}


def paper_methods(thresholds: Sequence[float]) -> list[str]:
    """Those of the paper's main configuration."""
    return [*(f"threshold_{t:g}" for t in thresholds), "otsu", "method1", "method2"]


def source_number(name: str, kind: str) -> str | None:
    """As "Thesis Fig. 3.10", for the name "thesis_3_10" and the kind "Fig."."""
    match = re.fullmatch(r"(thesis|paper)_([\d_]+)", name)
    return f"{match[1].capitalize()} {kind} {match[2].replace('_', '.')}" if match else None


def summarise(rows: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """For each method, its number of cases and each column's mean and sample standard deviation."""
    statistics: dict[str, Any] = {"cases": ("case", "count")}
    for column in columns:
        statistics |= {f"{column}_mean": (column, "mean"), f"{column}_sd": (column, "std")}
    return rows.groupby("method", sort=False).agg(**statistics).round(4).reset_index()


def beside_published(ours: pd.DataFrame, published: Mapping[str, Mapping[str, tuple[float, float]]]) -> pd.DataFrame:
    """The rows of a summary that the source also has, with its figures in further columns."""
    rows = [
        {"method": method}
        | {
            f"published_{name}_{kind}": value
            for name, pair in figures.items()
            for kind, value in zip(("mean", "sd"), pair, strict=True)
        }
        for method, figures in published.items()
    ]
    return ours.merge(pd.DataFrame(rows), on="method")


def dice_by_case(rows: pd.DataFrame, split: str, published: Mapping[str, Column]) -> pd.DataFrame:
    """The layout of thesis Tables 4.4, 4.7 and 4.8: a row a case, a column a method, and summaries below."""
    dsc = rows.pivot(index=["split", "case"], columns="method", values="dsc")[list(published)]
    summaries = {
        "mean": dsc.loc[split].mean(),
        "sd": dsc.loc[split].std(),
        "mean on the validation cases": dsc.loc["validation"].mean(),
        "published mean": [column.mean for column in published.values()],
        "published sd": [column.sd for column in published.values()],
        "sd of the published rows": [column.rows.std(ddof=1) for column in published.values()],
    }
    table = pd.concat([dsc.loc[split], pd.DataFrame(summaries, index=dsc.columns).T])
    return table.round(4).rename_axis(index="case", columns=None).reset_index()


def cases_to_show(dsc: Mapping[str, float], named: Iterable[str]) -> list[str]:
    """The paper's `named` cases if the cohort is PROMISE12; else as many, evenly spread by Dice."""
    named = list(named)
    if dsc.keys() == PROMISE12_CASES:
        return named
    ranked = sorted(dsc, key=lambda case: dsc[case])
    return list(dict.fromkeys(ranked[round(rank)] for rank in np.linspace(0, len(ranked) - 1, len(named))))


def beside_published_cases(
    dsc_percent: pd.DataFrame, baseline: str, published: Mapping[str, Mapping[str, float]]
) -> pd.DataFrame:
    """The layout of paper Tables 1 and 4, from a row a case and a column a method."""
    cases = cases_to_show(dsc_percent[baseline].to_dict(), published)
    table = dsc_percent.loc[cases].round(2)
    if set(dsc_percent.index) == PROMISE12_CASES:
        table = table.join(pd.DataFrame(published).T.add_prefix("published_"))
    return table.rename_axis(index="case", columns=None).reset_index()


def ranked_cases(dice_by_case: Mapping[str, float]) -> dict[str, str]:
    """The worst, median and best case, by which figures choose what to show."""
    ranked = sorted(dice_by_case, key=lambda case: dice_by_case[case])
    return {"worst": ranked[0], "median": ranked[len(ranked) // 2], "best": ranked[-1]}


def to_csv(table: pd.DataFrame) -> str:
    """CSV in which a case named like a formula stays text in a spreadsheet."""
    return table.map(spreadsheet_safe).to_csv(index=False, float_format="%.6g", lineterminator="\n")
