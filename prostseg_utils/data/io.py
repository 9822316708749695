"""Reading and writing NIfTI, NRRD and MetaImage files."""

import gzip
import zlib
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from prostseg_utils.data.volume import Grid, Volume
from prostseg_utils.errors import InputError

SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd")


def to_itk(volume: Volume) -> sitk.Image:
    voxels = volume.voxels
    image = sitk.GetImageFromArray(voxels.astype(np.uint8) if voxels.dtype == bool else voxels)
    image.SetSpacing(volume.grid.spacing_mm[::-1].tolist())
    image.SetOrigin(volume.grid.origin_mm.tolist())
    image.SetDirection(volume.grid.axes[:, ::-1].ravel().tolist())
    return image


def from_itk(image: sitk.Image) -> Volume:
    grid = Grid(
        shape=image.GetSize()[::-1],
        spacing_mm=np.array(image.GetSpacing()[::-1]),
        origin_mm=np.array(image.GetOrigin()),
        axes=np.reshape(image.GetDirection(), (3, 3))[:, ::-1],
    )
    return Volume(sitk.GetArrayFromImage(image), grid)


def volume_files(folder: Path) -> dict[str, Path]:
    """The volumes in a folder by name, without the suffix. Hidden files are passed over."""
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        name = volume_name(path)
        if name == path.name or name.startswith("."):
            continue
        if name in files:
            raise InputError(f"{files[name]} and {path} both hold '{name}'. Keep one of them.")
        files[name] = path
    return files


def volume_name(path: Path) -> str:
    suffix = next((s for s in SUFFIXES if path.name.lower().endswith(s)), "")
    return path.name[: len(path.name) - len(suffix)]


def read_volume(path: Path) -> Volume:
    """Read one 3D scalar volume with its geometry."""
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    if str(path).encode(errors="replace").decode() != str(path):  # ITK would abort the process
        raise InputError(f"The path {str(path)!a} is not in UTF-8. Rename it.")
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        image = reader.Execute()
        if ".nii" in path.name.lower():
            _check_nifti_is_whole(path, image)
    except (RuntimeError, EOFError, OSError, zlib.error) as error:
        hint = " Is its data file (.raw) beside it?" if path.suffix in (".mhd", ".nhdr") else ""
        cause = str(error).strip().splitlines()[-1]
        raise InputError(f"Cannot read {path}: it is damaged or incomplete.{hint} ({cause})") from None
    return _checked(image, str(path))


def as_volume(path_or_image: str | Path | sitk.Image) -> Volume:
    """A file or an image in memory, under the same checks."""
    if isinstance(path_or_image, sitk.Image):
        return _checked(path_or_image, "The image")
    if isinstance(path_or_image, str | Path):
        return read_volume(Path(path_or_image).expanduser())
    raise InputError(
        f"Give a path or a SimpleITK image, which know their spacing, not a {type(path_or_image).__name__}."
    )


def _checked(image: sitk.Image, source: str) -> Volume:
    if image.GetDimension() != 3 or image.GetNumberOfComponentsPerPixel() != 1:
        raise InputError(
            f"{source} has size {image.GetSize()} and {image.GetNumberOfComponentsPerPixel()} "
            "value(s) a voxel. Give one 3D volume with one value a voxel."
        )
    volume = from_itk(image)
    if not np.isfinite(volume.voxels).all():
        raise InputError(f"{source} holds NaN or infinite values. Replace them, with 0 for example.")
    return volume


def _check_nifti_is_whole(path: Path, image: sitk.Image) -> None:
    # ITK reads a cut-off NIfTI file without complaint.
    content = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    voxel_bytes = image.GetNumberOfPixels() * int(image.GetMetaData("bitpix")) // 8
    if len(content) < float(image.GetMetaData("vox_offset")) + voxel_bytes:
        raise EOFError("the file ends before its last voxel")


def read_mask(path: Path, on: Grid | None = None) -> Volume:
    """Read a label; every value above 0 is gland. With `on`, give it that grid, voxel for voxel.

    Published labels are often stored flipped, or with an origin half a voxel off. Resampling those
    can move them by a slice, so the voxels are only reordered. Any larger mismatch is an error.
    """
    label = read_volume(path)
    if (label.voxels % 1).any():
        raise InputError(f"{path} holds fractions, so it is not a mask. Threshold it first.")
    mask = label.above(0)
    if on is None:
        return mask
    axial = mask.as_axial()
    signs = np.sign(np.diag(on.axes[::-1][:, on.axial_order]))
    voxels = np.flip(axial.voxels, tuple(np.flatnonzero(signs < 0))).transpose(np.argsort(on.axial_order))
    corners = np.argwhere(np.ones((2, 2, 2))) * (np.array(axial.grid.shape) - 1)
    indices = on.to_indices(axial.grid.to_patient_mm(corners))
    if voxels.shape != on.shape or _distance_to_corner(indices, on.shape) > 0.75:
        raise InputError(
            f"{path} does not lie on its image's grid: it has {mask.grid} centred at "
            f"{mask.grid.centre_mm.round(1)} mm, the image {on} centred at {on.centre_mm.round(1)} mm"
            f"{'' if np.allclose(mask.grid.frame, on.frame, atol=1e-3) else ', with another tilt'}. "
            "Export the label with the image as its reference."
        )
    return Volume(np.ascontiguousarray(voxels), on)


def _distance_to_corner(indices: np.ndarray, shape: tuple[int, ...]) -> float:
    return float(np.minimum(np.abs(indices), np.abs(indices - np.array(shape) + 1)).max())


def write_volume(volume: Volume, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(to_itk(volume), str(path))
