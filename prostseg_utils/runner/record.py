"""Reading a run's `run.json`."""

import json
from pathlib import Path
from typing import Any

from prostseg_utils.errors import InputError

FORMAT_VERSION = 1


def read_record(folder: Path) -> dict[str, Any]:
    """Empty if the folder has no record of ours."""
    path = folder / "run.json"
    try:
        record: dict[str, Any] = json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it, or choose another folder.") from None
    if "format_version" not in record:
        return {}
    if record["format_version"] > FORMAT_VERSION:
        raise InputError(f"A newer prostseg wrote {folder}. Upgrade, or choose another folder.")
    return record
