"""`prostseg check`: what a cohort holds, what is wrong with it, and a picture of every label on its scan."""

from pathlib import Path

import pandas as pd
from PIL import Image, PngImagePlugin

from prostseg_utils.data.cohort import describe_cases, survey_cohort
from prostseg_utils.data.folders import source_name
from prostseg_utils.errors import InputError
from prostseg_utils.figures.contact_sheet import contact_sheet
from prostseg_utils.runner.writing import replacing

SIGNATURE = ("Software", "prostseg check")


def check_cohort(path: Path, sheet: Path | None) -> bool:
    """Print the findings and draw the sheet. True if the cohort can be used."""
    sheet = sheet or Path("outputs", f"{source_name(path)}-check.png")
    if sheet.exists() and not _is_our_sheet(sheet):
        raise InputError(f"Not overwriting {sheet}, which is not a contact sheet. Choose another -o.")
    cohort = survey_cohort(path)
    if cohort.scans:
        table = pd.DataFrame(describe_cases(cohort, cohort.sites))
        table["scan"] = [case.image_path for case in cohort.cases.values()]
        print(table.to_string(index=False))
    for kind, lines in (("Note", cohort.notes), ("Problem", cohort.problems)):
        for line in lines:
            print(f"{kind}: {line}")
    print(f"Usable cases: {len(cohort.scans)}. Problems: {len(cohort.problems) or 'none'}.")
    if cohort.scans:
        fields = PngImagePlugin.PngInfo()
        fields.add_text(*SIGNATURE)
        with replacing(sheet) as partial:
            contact_sheet(cohort.scans).save(partial, "PNG", pnginfo=fields, compress_level=1)
        print(f"A header cannot show a label that is mirrored or a slice off. Look at {sheet}")
    return not cohort.problems


def _is_our_sheet(path: Path) -> bool:
    try:
        with Image.open(path, formats=["PNG"]) as picture:
            return SIGNATURE in picture.info.items()
    except OSError:
        return False
