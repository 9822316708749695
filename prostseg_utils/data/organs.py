"""Telling from their names which of a label file's segments make up the gland."""

import re
from collections.abc import Mapping
from pathlib import Path

from prostseg_utils.errors import InputError

LESION = r"lesion|tumou?r|cancer"
GLAND = re.compile(r"\bprostat|gland|zone|peripheral|transition|central|stroma|\b(wg|pz|tz|cz|cg|afm?s)\b")
# These lie inside the gland, or have no name of their own.
INSIDE = re.compile(rf"{LESION}|urethra|cyst|nodule|^(segment|label|class|roi)?[ \d]*$")
OTHER = re.compile(
    r"background|ignore|bladder|rect(um|al)|colon|sigmoid|bowel|vesicle|\bsvs?\b|neurovasc|nvb|bulb|fem(ur|oral)|\bhip"
    r"|bone|muscle|levator|sphincter|lymph|coil|body"
)


def other_organs[Key](names: Mapping[Key, str], source: Path) -> set[Key]:
    """An unknown name is the gland's only if no segment is named as the gland: otherwise it could be either."""
    words = {key: name.lower().replace("_", " ") for key, name in names.items()}
    rest = {key: name for key, name in words.items() if not GLAND.search(name)}
    others = {key for key, name in rest.items() if OTHER.search(name)}
    unknown = [names[key] for key, name in rest.items() if key not in others and not INSIDE.search(name)]
    if unknown and len(rest) < len(names):
        raise InputError(
            f"Beside the gland, {source} has the segment '{unknown[0]}', which may or may not be part of it. "
            "Put 'prostate' or 'ignore' in that segment's name."
        )
    return others
