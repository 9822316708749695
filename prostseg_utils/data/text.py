"""Keeping users' text as text."""

from typing import Any


def spreadsheet_safe(cell: Any) -> Any:
    """A case named like a formula gets a leading apostrophe, so that a spreadsheet does not run it."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell
