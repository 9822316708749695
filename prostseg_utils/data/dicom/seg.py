"""A mask as DICOM SEG, for clinical viewers. It joins the patient's study, so it carries their identity."""

import copy
import warnings
from importlib.metadata import version
from pathlib import Path

import highdicom
import numpy as np
from pydicom.sr.codedict import codes

from prostseg_utils.data.dicom.reading import Source
from prostseg_utils.data.volume import Volume

# The standard wants these present, even if empty, and anonymisers delete them.
MAY_BE_EMPTY = "PatientID PatientName PatientBirthDate PatientSex AccessionNumber StudyID StudyDate StudyTime"
SERIES_NUMBER = 900


def write_seg(mask: Volume, source: Source, path: Path) -> None:
    """`mask` lies on the grid that `source` was read to."""
    headers = copy.deepcopy(source.headers)
    for header in headers:
        for tag in MAY_BE_EMPTY.split():
            header.setdefault(tag, "")
    as_stored = sorted(range(len(source.frames)), key=source.frames.__getitem__)
    algorithm = highdicom.AlgorithmIdentificationSequence(
        "prostseg", codes.cid7162.ArtificialIntelligence, version("prostseg")
    )
    gland = highdicom.seg.SegmentDescription(
        1, "Prostate", codes.SCT.AnatomicalStructure, codes.SCT.Prostate, "AUTOMATIC", algorithm
    )
    with warnings.catch_warnings(action="ignore"):  # they can quote the patient's name
        highdicom.seg.Segmentation(
            headers,
            mask.voxels[as_stored].astype(np.uint8),
            "BINARY",
            [gland],
            series_instance_uid=highdicom.UID(),
            series_number=SERIES_NUMBER,
            series_description="prostseg: for research, not for clinical use",
            sop_instance_uid=highdicom.UID(),
            instance_number=1,
            manufacturer="prostseg",
            manufacturer_model_name="prostseg",
            software_versions=version("prostseg"),
            device_serial_number="0",
            omit_empty_frames=False,
        ).save_as(path)
