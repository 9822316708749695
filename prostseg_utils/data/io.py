"""Volumes to and from SimpleITK, their files' names, and writing them."""

import gzip
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from prostseg_utils.data.volume import Grid, Volume

SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd")
NIFTI_HEADER_BYTES = 352


def to_itk(volume: Volume) -> sitk.Image:
    voxels = volume.voxels
    image = sitk.GetImageFromArray(voxels.astype(np.uint8) if voxels.dtype == bool else voxels)
    image.SetSpacing(volume.grid.spacing_mm[::-1].tolist())
    image.SetOrigin(volume.grid.origin_mm.tolist())
    image.SetDirection(volume.grid.axes[:, ::-1].ravel().tolist())
    return image


def itk_grid(image: sitk.Image) -> Grid:
    """Of the image's first three axes."""
    return Grid(
        shape=image.GetSize()[2::-1],
        spacing_mm=np.array(image.GetSpacing()[2::-1]),
        origin_mm=np.array(image.GetOrigin()[:3]),
        axes=np.reshape(image.GetDirection(), (image.GetDimension(), -1))[:3, 2::-1],
    )


def volume_suffix(path: Path) -> str:
    """In lower case. Empty if the file is not named as a volume."""
    return next((suffix for suffix in SUFFIXES if path.name.lower().endswith(suffix)), "")


def write_volume(volume: Volume, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        sitk.WriteImage(to_itk(volume), str(path))
        if volume_suffix(path).startswith(".nii"):  # ITK does not notice a NIfTI file that it could not finish
            with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
                if file.seek(0, 2) < NIFTI_HEADER_BYTES + volume.voxels.nbytes:
                    raise EOFError
    except (RuntimeError, EOFError):
        raise OSError(f"Could not write to {path.parent}. Is the disk full, or the folder read-only?") from None
