"""`volumes.csv`: a row for each scan segmented into a folder."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path

from prostseg_utils.data.text import read_table, read_text, spreadsheet_safe
from prostseg_utils.errors import InputError

COLUMNS = ("case", "volume_ml", "left_right_mm", "front_back_mm", "head_foot_mm", "quality")


@dataclass(frozen=True)
class Finding:
    """What is reported of a scan."""

    volume_ml: float
    diameters_mm: tuple[float, ...]
    quality: str
    series: str


def read_rows(path: Path) -> dict[str, dict[str, str]]:
    """The rows by case, with any columns that the user added."""
    if not path.exists():
        return {}
    # Lines above the header would be lost when the table is written again.
    headed = "volume_ml" in read_text(path).lstrip().partition("\n")[0].lower()
    rows = list(read_table(path, COLUMNS).values()) if headed else []
    by_case = {spreadsheet_safe(row["case"]): row for row in rows}
    if not headed or len(by_case) < len(rows):
        raise InputError(
            f"{path} is not a table that can be added to: it needs one row a case, under a first line with the "
            f"columns {', '.join(COLUMNS)}. Move it, or choose another -o."
        )
    # Many spreadsheets save a decimal comma.
    return {case: row | {key: row[key].replace(",", ".") for key in COLUMNS[1:-1]} for case, row in by_case.items()}


def with_row(rows: dict[str, dict[str, str]], name: str, result: Finding) -> str:
    """The table as text, with this case's row added or renewed."""
    case, sizes = spreadsheet_safe(name), (f"{value:.1f}" for value in (result.volume_ml, *result.diameters_mm))
    rows = rows | {case: rows.get(case, {}) | dict(zip(COLUMNS, (case, *sizes, result.quality), strict=True))}
    text = io.StringIO()
    writer = csv.DictWriter(text, dict.fromkeys(key for row in rows.values() for key in row), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows.values())
    return text.getvalue()
