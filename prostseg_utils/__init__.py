"""The toolbox behind the prostseg notebooks."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import SimpleITK as sitk

    from prostseg_utils.segmenter.result import Segmentation


def segment(
    path_or_image: "str | Path | sitk.Image",
    model: str | Path | None = None,
    method: str = "segmenter",
    series: str | int | None = None,
) -> "Segmentation":
    """Segment the prostate in an axial T2 scan: a file, DICOM as a folder or a zip, or a SimpleITK image.

    With `model`, a run's folder, use the `method` that it trained and not the shipped weights.
    `series` picks a DICOM series by its number, description or UID.

    >>> result = segment("scan.nii.gz")
    >>> result.mask, result.volume_ml, result.quality
    """
    from prostseg_utils.data.scans import read_scan
    from prostseg_utils.runner.methods import load_method

    scan = read_scan(path_or_image, series)
    result = load_method(Path(model).expanduser() if model else None, method)(scan.image)
    return replace(result, series=scan.choice)
