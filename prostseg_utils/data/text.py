"""Reading text as editors and spreadsheets save it, and keeping users' text as text."""

import csv
import io
from collections.abc import Collection
from pathlib import Path
from typing import Any

from prostseg_utils.errors import InputError

DELIMITERS = ",;\t|"


def spreadsheet_safe(cell: Any) -> Any:
    """A case named like a formula gets a leading apostrophe, so that a spreadsheet does not run it."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell


def read_text(path: Path) -> str:
    from bs4 import UnicodeDammit

    return UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def read_table(path: Path, columns: Collection[str], optional: Collection[str] = ()) -> dict[int, dict[str, str]]:
    """The filled rows below the header, by row number. The header is the first row with all the `columns`.

    The columns asked for are matched in any case. Others keep their names as typed.
    """
    text, known = read_text(path), {*columns, *optional}
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            lines = {number: [cell.strip() for cell in row] for number, row in enumerate(reader, start=1)}
        except csv.Error as error:
            raise InputError(f"Cannot read {path}, line {reader.line_num}: {error}. Save it again as CSV.") from None
        for number, cells in lines.items():
            header = [cell.lower() if cell.lower() in known else cell for cell in cells]
            if set(columns) <= set(header):
                below = {line: row for line, row in lines.items() if line > number and any(row) and row != cells}
                return {line: _named(header, row, f"{path}, line {line}") for line, row in below.items()}
    raise InputError(f"{path} has no header row with the columns {', '.join(columns)}. Add one, and save it as CSV.")


def _named(header: list[str], cells: list[str], place: str) -> dict[str, str]:
    names = [name for name in header if name]
    if len(set(names)) < len(names):
        raise InputError(f"{place}: two columns are named '{max(names, key=names.count)}'. Rename one.")
    if stray := [cell for index, cell in enumerate(cells) if cell and not any(header[index : index + 1])]:
        raise InputError(
            f"{place}: '{stray[0]}' is in a column with no name. Name the column, or quote the cell before it."
        )
    return dict.fromkeys(names, "") | {name: cell for name, cell in zip(header, cells, strict=False) if name}
