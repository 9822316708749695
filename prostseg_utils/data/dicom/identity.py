"""Noticing a patient's name, ID or birth date in free text, however it was spelled."""

import re
import unicodedata

import pydicom

# What anonymisers write in place of a name.
NOT_NAMES = {"anon", "anonymised", "anonymized", "anonymous", "case", "patient", "subject", "unknown"}
# A shorter name, or number, also turns up inside innocent words.
SHORTEST_INSIDE = 4


def reveals(text: str, header: pydicom.Dataset) -> bool:
    parts = re.split(r"[\^=\s,_-]+", str(header.get("PatientName") or ""))
    names = [name for name in map(_squeezed, parts) if len(name) > 1 and name.isalpha() and name not in NOT_NAMES]
    code, born = (_squeezed(str(header.get(tag) or "")) for tag in ("PatientID", "PatientBirthDate"))
    year, month, day = born[:4], born[4:6], born[6:]
    marks = [*names, "".join(names[:2]), "".join(names[1::-1]), code, *re.findall(r"[1-9]\d{4,}", code)]
    marks += [_squeezed("".join(parts)), born, day + month + year, month + day + year]
    words = re.findall(r"[^\W\d_]+", _unaccented(text))
    return any(name in words for name in names) or any(
        mark in _squeezed(text) for mark in marks if len(mark) >= SHORTEST_INSIDE and mark not in NOT_NAMES
    )


def conceal(text: str, header: pydicom.Dataset) -> str:
    """`text` with "…" for each word that gives the patient away, or for all of it."""
    text = " ".join("…" if reveals(word, header) else word for word in text.split())
    return "…" if reveals(text, header) else text


def _unaccented(text: str) -> str:
    return "".join(sign for sign in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(sign))


def _squeezed(text: str) -> str:
    return re.sub(r"[\W_]", "", _unaccented(text))
