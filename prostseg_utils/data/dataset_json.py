"""What the `dataset.json` of a Decathlon or nnU-Net dataset says about its channels and labels."""

import json
from pathlib import Path
from typing import Any

from prostseg_utils.data.text import read_text
from prostseg_utils.errors import InputError


def channel_names(folder: Path) -> dict[int, str]:
    """For the scans in `folder`. Empty if no `dataset.json` lies in or beside it."""
    return _numbered(folder, "channel_names") or _numbered(folder, "modality")


def label_names(folder: Path) -> dict[int, str]:
    """For a dataset's labels, and for nnU-Net's predictions, which have a copy of the file among them."""
    described = folder.name.lower().startswith("labels") or (folder / "dataset.json").is_file()
    return _numbered(folder, "labels") if described else {}


def t2_channel(names: dict[int, str], source: Path) -> int:
    fitting = [number for number, name in names.items() if "t2" in name.lower() or len(names) == 1]
    if len(fitting) != 1:
        raise InputError(
            f"The dataset.json of {source} names the channels {', '.join(names.values())}. Name exactly one 'T2'."
        )
    return fitting[0]


def _numbered(folder: Path, key: str) -> dict[int, str]:
    for path in (folder / "dataset.json", folder.absolute().parent / "dataset.json"):
        if path.is_file():
            try:
                content: Any = json.loads(read_text(path))
                entries = content.get(key, {}) if isinstance(content, dict) else {}
                # nnU-Net v2 lists its labels as name: number. A list of numbers is a region made of other labels.
                pairs = [(k, v) if isinstance(v, str) and k.isdigit() else (v, k) for k, v in entries.items()]
                return {int(number): name for number, name in pairs if not isinstance(number, list)}
            except (ValueError, TypeError, AttributeError) as error:
                raise InputError(f"Cannot read '{key}' in {path}: {error}. Correct the file.") from None
    return {}
