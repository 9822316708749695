"""`volumes.csv`: a row for each scan segmented into a folder."""

import csv
import io
from pathlib import Path

from prostseg_utils.data.text import spreadsheet_safe
from prostseg_utils.errors import InputError
from prostseg_utils.segmenter.result import Segmentation

COLUMNS = ("case", "volume_ml", "left_right_mm", "front_back_mm", "head_foot_mm", "quality")


def read_rows(path: Path) -> dict[str, dict[str, str]]:
    """The rows by case, with any columns that the user added."""
    if not path.exists():
        return {}
    try:
        reader = csv.DictReader(io.StringIO(path.read_text(encoding="utf-8-sig"), newline=""))
        rows = [row for row in reader if any(row.values())]
    except (UnicodeError, csv.Error) as error:
        raise InputError(f"Cannot read {path} ({error}). Save it as CSV in UTF-8, or choose another -o.") from None
    by_case = {spreadsheet_safe(row.get("case", "")): row for row in rows}
    if not set(COLUMNS) <= set(reader.fieldnames or ()) or len(by_case) < len(rows) or any(None in row for row in rows):
        raise InputError(
            f"{path} is not a table that can be added to: it needs one row a case, and the comma-separated columns "
            f"{', '.join(COLUMNS)}. Move it, or choose another -o."
        )
    return by_case


def with_row(rows: dict[str, dict[str, str]], name: str, result: Segmentation) -> str:
    """The table as text, with this case's row added or renewed."""
    case, sizes = spreadsheet_safe(name), (f"{value:.1f}" for value in (result.volume_ml, *result.diameters_mm))
    rows = rows | {case: rows.get(case, {}) | dict(zip(COLUMNS, (case, *sizes, result.quality), strict=True))}
    text = io.StringIO()
    writer = csv.DictWriter(text, dict.fromkeys(key for row in rows.values() for key in row), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows.values())
    return text.getvalue()
