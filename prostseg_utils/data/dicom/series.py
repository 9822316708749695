"""The series among a set of DICOM files, and which of them is the axial T2."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pydicom
from pydicom.uid import MRImageStorage

from prostseg_utils.data.dicom.identity import conceal
from prostseg_utils.data.dicom.listing import File, may_be_dicom
from prostseg_utils.errors import InputError

TAGS = """SOPInstanceUID StudyInstanceUID SeriesInstanceUID SeriesNumber SeriesDescription Modality ImageType
    ScanningSequence AcquisitionContrast EchoTime PatientName PatientID PatientBirthDate Rows Columns
    ImagePositionPatient ImageOrientationPatient PixelSpacing SpacingBetweenSlices SpecificCharacterSet
    SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence""".split()  # noqa: SIM905
NOT_T2 = re.compile(
    r"adc|dwi|dti|diff|(?<![a-z])loc(?![a-z])|locali[sz]er|scout|survey|flair|stir|ktrans|map|t2.?(\*|star)|t1(?!\d)"
)
LEAST_T2_ECHO_MS = 50
PLANES = ("sagittal", "coronal", "axial")

# Its warnings quote the values that they are about, which may be the patient's.
warnings.filterwarnings("ignore", module="pydicom")


@dataclass(frozen=True)
class Slice:
    """One image of a file. `directions` are those of a row and of a column, and `pixel_mm` reads (row, column)."""

    file: File
    frame: int
    instance: str
    position_mm: np.ndarray
    directions: np.ndarray
    pixel_mm: np.ndarray
    shape: tuple[int, int]

    @property
    def normal(self) -> np.ndarray:
        return np.cross(*self.directions)

    def is_like(self, other: "Slice") -> bool:
        return self.shape == other.shape and np.allclose(
            [*self.directions.ravel(), *self.pixel_mm], [*other.directions.ravel(), *other.pixel_mm], atol=2e-3
        )


@dataclass
class Series:
    header: pydicom.Dataset
    slices: list[Slice] = field(default_factory=list)

    @property
    def uid(self) -> str:
        return str(self.header.get("SeriesInstanceUID", ""))

    @property
    def number(self) -> str:
        return str(self.header.get("SeriesNumber") or "")

    @property
    def description(self) -> str:
        """As typed at the scanner, so it may name the patient."""
        return conceal(str(self.header.get("SeriesDescription") or ""), self.header)

    @property
    def stack(self) -> list[Slice]:
        """Without copies of a file, and without the locator picture that some scanners add to a series."""
        unique = list({(s.instance, s.frame, *s.position_mm): s for s in self.slices}.values())
        kinds = [(s.shape, int(np.abs(s.normal).argmax())) for s in unique]
        usual = Counter(kinds).most_common(1)[0][0]
        return [s for s, kind in zip(unique, kinds, strict=True) if kind == usual]

    @property
    def plane(self) -> str:
        return PLANES[np.abs(self.stack[0].normal).argmax()]

    @property
    def is_t2(self) -> bool | None:
        """None if the header does not say."""
        get = self.header.get
        words = " ".join(str(get(tag) or "") for tag in ("SeriesDescription", "ImageType", "AcquisitionContrast"))
        if NOT_T2.search(words.lower()) or "EP" in (get("ScanningSequence") or "") or get("Modality") in ("CT", "PT"):
            return False
        if echo_ms := as_number(get("EchoTime")):
            return echo_ms >= LEAST_T2_ECHO_MS
        return True if "t2" in words.lower() else None

    def __str__(self) -> str:
        return f"series {self.number or self.uid}, '{self.description}' ({self.plane}, {len(self.stack)} images)"


def find_series(files: Iterable[File]) -> tuple[list[Series], list[tuple[File, str]]]:
    """The series of images, and the damaged files, each with as much of its series' UID as is left."""
    found: dict[str, Series] = {}
    damaged = []
    for file in filter(may_be_dicom, files):
        uid = ""
        try:
            with file.open("rb") as stream:
                header = pydicom.dcmread(stream, stop_before_pixels=True, force=True, specific_tags=list(TAGS))
            uid, slices = str(header.get("SeriesInstanceUID", "")), _slices(file, header)
            kind = header.file_meta.get("MediaStorageSOPClassUID") or ""
            cut_off = "Columns" not in header and (MRImageStorage.startswith(kind) or kind.startswith(MRImageStorage))
        except Exception:  # a cut-off header fails in pydicom in many ways
            slices, cut_off = [], True
        if slices:
            found.setdefault(uid, Series(header)).slices.extend(slices)
        elif cut_off:
            damaged.append((file, uid))
    return sorted(found.values(), key=lambda series: series.number.zfill(12)), damaged


def study_uid(files: Iterable[File]) -> str | None:
    """Of the first image among the files. Damaged files alone give a stand-in, so that they are reported."""
    uid = None
    for file in files:
        found, damaged = find_series([file])
        if found:
            return str(found[0].header.get("StudyInstanceUID") or file.parent)
        uid = str(file.parent) if damaged else uid
    return uid


def choose(found: Sequence[Series], wanted: str | None, source: object) -> Series:
    if wanted is not None:
        fitting = [s for s in found if wanted.strip().lower() in (s.number, s.uid, s.description.lower())]
        problem = f"has {len(fitting) or 'no'} series '{wanted}'"
    else:
        axial = [s for s in found if s.plane == "axial" and (len(s.stack) > 1 or len(found) == 1)]
        settled = {s.header.get("StudyInstanceUID") for s in axial if s.is_t2}
        fitting = [s for s in axial if s.is_t2 or (s.is_t2 is None and s.header.get("StudyInstanceUID") not in settled)]
        problem = f"has {len(fitting)} series that may be the axial T2" if fitting else "has no axial T2 series"
    if len(fitting) == 1:
        return fitting[0]
    numbers = Counter(s.number for s in found)
    lines = [f"\n    {s}" + (f", UID {s.uid}" if numbers[s.number] > 1 else "") for s in fitting or found]
    raise InputError(
        f"{source} {problem}. Pick one by its number or UID, with --series, or in the `series` column "
        f"of a cohort's CSV:{''.join(lines)}"
    )


def as_number(value: Any) -> float:
    """0 if the field is empty. Some exporters write a decimal comma."""
    match = re.search(r"\d*\.?\d+([eE][+-]?\d+)?", str(value).replace(",", "."))
    return float(match[0]) if match else 0.0


def frame_value(header: pydicom.Dataset, frame: int, sequence: str, tag: str) -> Any:
    """A multi-frame file keeps its geometry in sequences, by frame or shared. A classic file has plain tags."""
    groups = [
        *header.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1],
        *header.get("SharedFunctionalGroupsSequence", []),
    ]
    return next((group[sequence][0] for group in groups if group.get(sequence)), header).get(tag)


def _slices(file: File, header: pydicom.Dataset) -> list[Slice]:
    """None for what is not a scan: a report, a screenshot, a segmentation."""
    if "Columns" not in header or header.get("Modality") in ("SEG", "RTDOSE"):
        return []
    slices = []
    for frame in range(len(header.get("PerFrameFunctionalGroupsSequence", [])) or 1):
        position = frame_value(header, frame, "PlanePositionSequence", "ImagePositionPatient")
        directions = frame_value(header, frame, "PlaneOrientationSequence", "ImageOrientationPatient")
        pixel_mm = frame_value(header, frame, "PixelMeasuresSequence", "PixelSpacing")
        if position and directions and pixel_mm:
            geometry = np.array(position, float), np.array(directions, float).reshape(2, 3), np.array(pixel_mm, float)
            instance = str(header.get("SOPInstanceUID", file))
            slices.append(Slice(file, frame, instance, *geometry, (header.Rows, header.Columns)))
    return slices
