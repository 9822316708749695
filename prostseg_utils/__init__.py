"""The toolbox behind the prostseg notebooks."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import SimpleITK as sitk

    from prostseg_utils.segmenter.result import Segmentation


def segment(path_or_image: "str | Path | sitk.Image", model: str | Path, method: str = "segmenter") -> "Segmentation":
    """Segment the prostate in an axial T2 scan, with the `method` trained in the run's folder `model`.

    >>> result = segment("scan.nii.gz", model="outputs/promise12-cpu")
    >>> result.mask, result.volume_ml, result.quality
    """
    from prostseg_utils.data.io import as_volume
    from prostseg_utils.runner.methods import load_method

    image = as_volume(path_or_image)
    return load_method(Path(model).expanduser(), method)(image)
