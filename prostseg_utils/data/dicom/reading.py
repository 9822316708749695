"""One series of a DICOM folder, zip or file, as a volume. pydicom reads the headers, and ITK decodes the pixels."""

import math
import shutil
import tempfile
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.pixels.utils import get_expected_length

from prostseg_utils.data.dicom.identity import reveals
from prostseg_utils.data.dicom.listing import File, first_bytes, open_files
from prostseg_utils.data.dicom.series import Series, Slice, as_number, choose, find_series, frame_value
from prostseg_utils.data.files import refuse_lfs_pointer, squared
from prostseg_utils.data.io import SUFFIXES
from prostseg_utils.data.limits import MOST_VOXELS, check_limit
from prostseg_utils.data.volume import Grid, Volume
from prostseg_utils.errors import InputError

GAP_TOLERANCE = 0.1
RESCALE = ("Slope", "Intercept")


@dataclass(frozen=True, repr=False)
class Source:
    """Where a volume came from: each file's header, and for each of its slices the file's index and the frame."""

    title: str
    headers: list[pydicom.Dataset]
    frames: list[tuple[int, int]]

    @property
    def patient_id(self) -> str:
        return str(self.headers[0].get("PatientID") or "")

    def names_the_patient(self, text: str) -> bool:
        """A scan that is marked as de-identified has only a pseudonym to give away."""
        return self.headers[0].get("PatientIdentityRemoved") != "YES" and reveals(text, self.headers[0])


def read_dicom(source: Path, wanted: str | None) -> tuple[Volume, Source]:
    """The axial T2, or the `wanted` series."""
    try:
        with open_files(source) as files:
            series = _whole_series(files, wanted, source)
            slices, grid = _in_order(series, f"{source}: {series}")
            check_limit(source, math.prod(grid.shape), MOST_VOXELS, "voxels")
            by_name = {str(s.file): s.file for s in slices}
            headers, pixels = zip(*map(_decode, by_name.values()), strict=True)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise InputError(
            f"Cannot unzip {source}: it is damaged, incomplete or locked. Copy it again, or unzip it yourself."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error}.") from None
    numbers = {name: number for number, name in enumerate(by_name)}
    frames = [(numbers[str(s.file)], s.frame) for s in slices]
    voxels = np.stack([pixels[number][frame] for number, frame in frames])
    return Volume(voxels, grid), Source(str(series), list(headers), frames)


def _whole_series(files: list[File], wanted: str | None, source: Path) -> Series:
    found, damaged = find_series(files)
    if not found:
        if damaged:
            raise _damaged(damaged[0][0])
        raise InputError(
            f"{source} holds no scans. Give DICOM, loose or in a zip, or unzipped files of {', '.join(SUFFIXES)}."
        )
    series = choose(found, wanted, source)
    # A lost first or last slice leaves no gap, so its damaged file is the only sign.
    folders = {str(s.file.parent) for s in series.slices}
    for file, uid in damaged:
        if series.uid.startswith(uid) and str(file.parent) in folders:
            raise _damaged(file)
    return series


def _in_order(series: Series, source: str) -> tuple[list[Slice], Grid]:
    """By position along the slices' normal: file names and instance numbers can be in any order."""
    first = series.stack[0]
    slices = sorted(series.stack, key=lambda s: s.position_mm @ first.normal)
    if len(slices) == 1:
        raise InputError(f"{source} is a single slice. Give the folder with all its slices.")
    if not all(first.is_like(s) for s in slices):
        raise InputError(f"{source} has slices of different tilts or pixel sizes. Export one stack alone.")
    positions_mm = np.array([s.position_mm for s in slices])
    gaps_mm = np.linalg.norm(np.diff(positions_mm, axis=0), axis=1)
    if gaps_mm.min() < 0.01:
        raise InputError(
            f"{source} has several images at one position, as echoes, b-values or time points do. "
            "Export one volume alone, or pick another --series."
        )
    stated_mm = as_number(frame_value(series.header, 0, "PixelMeasuresSequence", "SpacingBetweenSlices"))
    usual_mm = stated_mm if np.isclose(gaps_mm.min(), 2 * stated_mm, rtol=0.01) else gaps_mm.min()
    if gaps_mm.max() > usual_mm * (1 + GAP_TOLERANCE):
        before, after = slices[gaps_mm.argmax() : gaps_mm.argmax() + 2]
        raise InputError(
            f"{source} has a missing slice: {before.file.name} and {after.file.name} are {gaps_mm.max():.3g} mm "
            f"apart, not {usual_mm:.3g}. Export the series again."
        )
    step_mm = (positions_mm[-1] - positions_mm[0]) / (len(slices) - 1)
    spacing_mm = np.array([np.linalg.norm(step_mm), *first.pixel_mm])
    axes = np.column_stack([step_mm / spacing_mm[0], *first.directions[::-1]])
    return slices, squared(Grid((len(slices), *first.shape), spacing_mm, positions_mm[0], axes), source)


def _decode(file: File) -> tuple[pydicom.Dataset, np.ndarray]:
    """The whole header, and the frames, rescaled."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "image.dcm")
        with file.open("rb") as original, path.open("wb") as copy:
            shutil.copyfileobj(original, copy)
        try:
            header = pydicom.dcmread(path, force=True)
            syntax = header.file_meta.get("TransferSyntaxUID")
            # ITK would fill what is cut off with zeros.
            if len(header.PixelData) < (1 if syntax and syntax.is_compressed else get_expected_length(header)):
                raise EOFError
            pixels = sitk.GetArrayFromImage(sitk.ReadImage(path, imageIO="GDCMImageIO"))
        except Exception:  # pydicom fails in many ways
            raise _damaged(file) from None
    rescales = {
        tuple(frame_value(header, frame, "PixelValueTransformationSequence", f"Rescale{part}") for part in RESCALE)
        for frame in range(len(pixels))
    }
    if pixels.ndim != 3 or len(rescales) > 1:
        raise InputError(f"{file} is in colour, or scales each frame differently. Convert the series to NIfTI.")
    del header.PixelData
    return header, pixels


def _damaged(file: File) -> InputError:
    refuse_lfs_pointer(file, first_bytes(file))
    return InputError(f"Cannot read {file}: it is damaged or incomplete. Copy or export it again.")
