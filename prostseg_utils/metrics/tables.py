"""Per-case scores as tables, their summaries, and the sources' published figures."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from prostseg_utils.data.text import spreadsheet_safe

# Pop 2021, Tables 4.1 and 4.2: (mean, standard deviation). HD95 is printed without a unit.
THESIS_TRAIN = {
    "cnn3d": {"dsc": (0.893, 0.0205), "hd95_no_unit": (7.941, 3.2115)},
    "cnn3d_asm": {"dsc": (0.881, 0.0399), "hd95_no_unit": (8.618, 2.1658)},
    "cnn2d": {"dsc": (0.886, 0.0308), "hd95_no_unit": (6.287, 2.7191)},
}
THESIS_TEST = {
    "cnn3d": {"dsc": (0.840, 0.0387), "hd95_no_unit": (10.747, 5.3995)},
    "cnn3d_asm": {"dsc": (0.845, 0.0479), "hd95_no_unit": (9.545, 3.0378)},
    "cnn2d": {"dsc": (0.878, 0.0275), "hd95_no_unit": (6.403, 2.1045)},
}
# Kang et al. 2021, Table 2, the 3D U-Net's rows.
PAPER_UNET = {
    "threshold_0.2": {"dsc_percent": (85.44, 13.66), "hd_mm": (12.15, 13.48), "arvd_percent": (16.24, 18.74)},
    "threshold_0.3": {"dsc_percent": (86.57, 13.03), "hd_mm": (9.34, 8.72), "arvd_percent": (13.13, 13.70)},
    "threshold_0.4": {"dsc_percent": (84.79, 14.89), "hd_mm": (11.26, 10.33), "arvd_percent": (13.97, 14.14)},
    "otsu": {"dsc_percent": (86.04, 12.67), "hd_mm": (9.75, 7.52), "arvd_percent": (13.07, 8.34)},
    "method1": {"dsc_percent": (87.48, 7.22), "hd_mm": (7.75, 3.23), "arvd_percent": (8.89, 6.35)},
    "method2": {"dsc_percent": (88.22, 6.83), "hd_mm": (6.52, 2.87), "arvd_percent": (7.12, 6.02)},
}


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


def ranked_cases(dice_by_case: Mapping[str, float]) -> dict[str, str]:
    """The worst, median and best case, by which figures choose what to show."""
    ranked = sorted(dice_by_case, key=lambda case: dice_by_case[case])
    return {"worst": ranked[0], "median": ranked[len(ranked) // 2], "best": ranked[-1]}


def to_csv(table: pd.DataFrame) -> str:
    """CSV in which a case named like a formula stays text in a spreadsheet."""
    return table.map(spreadsheet_safe).to_csv(index=False, float_format="%.6g", lineterminator="\n")
