"""The one way in for a scan: a file, DICOM as a folder or a zip, or an image in memory."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import SimpleITK as sitk

from prostseg_utils.data.dataset_json import channel_names, t2_channel
from prostseg_utils.data.files import check_path_is_text, read_image, split_channels
from prostseg_utils.data.io import volume_suffix
from prostseg_utils.data.limits import MOST_VOXELS, check_limit
from prostseg_utils.data.volume import Volume
from prostseg_utils.errors import InputError

if TYPE_CHECKING:
    from prostseg_utils.data.dicom.reading import Source

# Outside these, the header's spacing is in another unit, or is damaged.
WIDTH_RANGE_MM = (20, 1000)


@dataclass(frozen=True)
class Scan:
    """`choice` says which series or channel was taken, where there was more than the image."""

    image: Volume
    choice: str = ""
    dicom: "Source | None" = None


def read_scan(source: str | Path | sitk.Image, series: str | int | None = None) -> Scan:
    """The T2 volume in `source`. `series` picks a DICOM series by its number, description or UID."""
    if isinstance(source, sitk.Image):
        check_limit("The image", source.GetNumberOfPixels(), MOST_VOXELS, "voxels")
        return _checked(_one_channel(split_channels(source, "The image"), None), "The image")
    if not isinstance(source, str | Path):
        raise InputError(f"Give a path or a SimpleITK image, which know their spacing, not a {type(source).__name__}.")
    path = Path(source).expanduser()
    check_path_is_text(path.absolute())
    if not path.exists():
        raise InputError(f"{path} is not a file or a folder. Check the path.")
    if volume_suffix(path) and not path.is_dir():
        return _checked(_one_channel(split_channels(read_image(path), path), path), path)
    from prostseg_utils.data.dicom.reading import read_dicom

    image, dicom = read_dicom(path, None if series is None else str(series))
    return _checked(Scan(image, dicom.title, dicom), path)


def _one_channel(channels: list[Volume], path: Path | None) -> Scan:
    if len(channels) == 1:
        return Scan(channels[0])
    if path and len(names := channel_names(path.parent)) == len(channels):
        number = t2_channel(dict(enumerate(name for _, name in sorted(names.items()))), path)
        return Scan(channels[number].with_voxels(channels[number].voxels.copy()), f"channel {number}, T2")
    raise InputError(
        f"{path or 'The image'} holds {len(channels)} volumes, and nothing says which is the T2. Save that one "
        'as a 3D file, or put a dataset.json beside the file: {"modality": {"0": "T2", "1": "ADC"}}.'
    )


def _checked(scan: Scan, source: object) -> Scan:
    grid = scan.image.grid
    if min(grid.shape) == 1:
        raise InputError(f"{source} is a single slice. Give the whole volume, or the folder with all its slices.")
    if not WIDTH_RANGE_MM[0] <= (width_mm := (grid.spacing_mm * grid.shape).max()) <= WIDTH_RANGE_MM[1]:
        raise InputError(f"{source} is {width_mm:.4g} mm across ({grid}). Set its header's spacing, in mm.")
    return scan
