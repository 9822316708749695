"""Reading one NIfTI, NRRD or MetaImage file, and refusing what ITK would silently misread."""

import gzip
import math
import os
import re
import tempfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from prostseg_utils.data.io import SUFFIXES, itk_grid, volume_suffix
from prostseg_utils.data.limits import MOST_VOXELS, check_limit
from prostseg_utils.data.volume import Grid, Volume
from prostseg_utils.errors import InputError

# Cosines rounded to two decimals stay under this.
MOST_SKEW = 0.02
LFS_POINTER = b"version https://git-lfs"
CHUNK_BYTES = 2**20
GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
NIFTI_HEADER_SIZE = 348
NIFTI_FLOATS = {"16": "f4", "64": "f8"}

# ITK would refuse rounded cosines, or warn of them. `squared` sets the limit instead.
os.environ["ITK_NIFTI_SFORM_PERMISSIVE"] = "1"
sitk.ProcessObject.SetGlobalWarningDisplay(False)


def read_volume(path: Path) -> Volume:
    """A file that holds one 3D volume."""
    volumes = split_channels(read_image(path), path)
    if len(volumes) > 1:
        raise InputError(f"{path} holds {len(volumes)} volumes. Save the one that you mean as a 3D file.")
    return volumes[0]


def read_onto(path: Path, grid: Grid, dtype: str) -> Volume:
    """A file that was written from `grid`, whose geometry NIfTI has since rounded to float32."""
    return Volume(read_volume(path).voxels.astype(dtype, copy=False), grid)


def read_image(path: Path) -> sitk.Image:
    """The file as ITK sees it, with all its axes and its header's fields."""
    suffix = volume_suffix(path)
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    if not suffix:
        raise InputError(f"{path} is in no known format. Convert it to one of {', '.join(SUFFIXES)}.")
    check_path_is_text(path)
    try:
        with path.open("rb") as file:
            start = file.read(len(LFS_POINTER))
        refuse_lfs_pointer(path, start)
        if suffix.startswith(".nii"):
            return _read_nifti(path, zipped=start.startswith(b"\x1f\x8b"))
        reader = _open(path, "MetaImageIO" if suffix.startswith(".m") else "NrrdImageIO", path)
        _check_compression(path, most_bytes=16 * _voxel_count(reader) + CHUNK_BYTES)
        return reader.Execute()
    except (RuntimeError, EOFError, gzip.BadGzipFile, zlib.error):
        hint = " Is its data file (.raw) beside it, and whole?" if suffix in (".mhd", ".nhdr") else ""
        raise InputError(f"Cannot read {path}: it is damaged or incomplete.{hint} Copy or export it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}.") from None


def split_channels(image: sitk.Image, source: object) -> list[Volume]:
    """One 3D volume for each value that a voxel holds, or for each step along a fourth axis."""
    if image.GetDimension() < 3:
        raise InputError(f"{source} is a single slice. Give the whole volume.")
    voxels, grid = sitk.GetArrayFromImage(image), squared(itk_grid(image), source)
    if image.GetNumberOfComponentsPerPixel() > 1:
        voxels = np.moveaxis(voxels, -1, 0)
    if np.iscomplexobj(voxels):
        raise InputError(f"{source} holds complex numbers. Give the magnitude image.")
    _check_finite(voxels, source)
    return [Volume(np.ascontiguousarray(channel), grid) for channel in voxels.reshape(-1, *grid.shape)]


def squared(grid: Grid, source: object) -> Grid:
    """The grid with rounded axes put back at right angles."""
    skew = np.abs(grid.axes.T @ grid.axes - np.eye(3)).max()
    if not (skew <= MOST_SKEW and np.isfinite([grid.origin_mm, grid.spacing_mm]).all() and grid.spacing_mm.min() > 0):
        raise InputError(
            f"{source} has axes that are not at right angles, or no spacing. Resample it to a regular grid, "
            "or export it again."
        )
    if skew < 1e-5:
        return grid
    left, _, right = np.linalg.svd(grid.axes)
    return replace(grid, axes=left @ right)


def check_path_is_text(path: Path) -> None:
    if str(path).encode(errors="replace").decode() != str(path):  # ITK would abort the process
        raise InputError(f"The path {str(path)!a} is not in UTF-8. Rename it.")


def refuse_lfs_pointer(path: object, start: bytes) -> None:
    if start.startswith(LFS_POINTER):
        raise InputError(f"{path} is a Git LFS pointer, not the data. Run `git lfs pull` in its repository.")


def _open(path: Path, format_name: str, source: Path) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(format_name)
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    check_limit(source, _voxel_count(reader), MOST_VOXELS, "voxels")
    return reader


def _voxel_count(reader: sitk.ImageFileReader) -> int:
    return int(math.prod(reader.GetSize()) * reader.GetNumberOfComponents())


def _check_compression(path: Path, most_bytes: int) -> None:
    """Of an NRRD or MetaImage file. ITK stops before the checksum, and so reads damaged voxels as good."""
    with path.open("rb") as file:
        header = b""
        for line in file:
            header += line
            if line.startswith(b"ElementDataFile") or (header.startswith(b"NRRD") and not line.strip()):
                break
        if not re.search(rb"(?im)^(encoding: *gz|CompressedData *= *true)", header):
            return
        named = re.search(rb"(?im)^(?:data ?file:|ElementDataFile *=) *(.*?)\s*$", header)
        name = os.fsdecode(named[1]) if named else "LOCAL"
        compressed = file.read() if name.upper() == "LOCAL" else (path.parent / name).read_bytes()
    stream = zlib.decompressobj(GZIP_OR_ZLIB)
    stream.decompress(compressed, most_bytes)
    if not stream.eof:
        raise EOFError


def _read_nifti(path: Path, zipped: bool) -> sitk.Image:
    """Through a plain copy. ITK reads a cut-off file as if whole, and takes a.nii.gz's voxels from any a.nii."""
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, "plain.nii")
        with gzip.open(path) if zipped else path.open("rb") as original, plain.open("wb") as copy:
            copy.write(start := original.read(CHUNK_BYTES))
            copy.flush()
            if start[4:7] == b"n+2":
                raise InputError(f"{path} is NIfTI-2. Save it as NIfTI-1.")
            reader = _open(plain, "NiftiImageIO", path)
            field = reader.GetMetaData
            count = math.prod(int(field(f"dim[{axis + 1}]")) for axis in range(int(field("dim[0]"))))
            offset = int(float(field("vox_offset")))
            while copy.tell() < offset + count * int(field("bitpix")) // 8:
                if not copy.write(original.read(CHUNK_BYTES)):
                    raise EOFError
            if zipped and len(original.read(CHUNK_BYTES)) == CHUNK_BYTES:  # at its end, gzip verifies its checksum
                raise EOFError
        if floats := NIFTI_FLOATS.get(field("datatype")):  # ITK turns NaN into 0
            order = "<" if np.fromfile(plain, "<i4", 1)[0] == NIFTI_HEADER_SIZE else ">"
            _check_finite(np.fromfile(plain, order + floats, count, offset=offset), path)
        image = reader.Execute()
    if image.GetDimension() >= 3:
        _settle_nifti_geometry(image, path)
    return image


def _settle_nifti_geometry(image: sitk.Image, path: Path) -> None:
    """A header can place the voxels twice, by its qform and its sform, and programs differ on which they believe."""
    field, grid = image.GetMetaData, itk_grid(image)
    if field("sform_code") == "0":
        if field("qform_code") == "0":
            raise InputError(f"{path} does not say which way it faces (no qform or sform). Export it again.")
        return
    unit_mm = {1: 1000, 3: 0.001}.get(int(field("xyzt_units")) & 7, 1)
    sform = np.array([field(f"srow_{axis}").split() for axis in "xyz"], float) * [[-1], [-1], [1]] * unit_mm
    if image.HasMetaDataKey("ITK_sform_corrected") and field("ITK_sform_corrected") == "YES":
        # ITK's own correction of rounded cosines transposes them, which reverses the tilt.
        direction = np.eye(image.GetDimension())
        direction[:3, :3] = sform[:, :3] / np.linalg.norm(sform[:, :3], axis=0)
        image.SetDirection(direction.ravel().tolist())
        grid = itk_grid(image)
    turned = np.abs(sform[:, 2::-1] / grid.spacing_mm - grid.axes).max() > MOST_SKEW
    if turned or np.abs(grid.to_indices(sform[:, 3])).max() > 0.5:
        raise InputError(
            f"{path} has an sform that is sheared, or disagrees with its qform or voxel size, so viewers will "
            "place it differently. Export it again, or copy the right one of the two over the other."
        )


def _check_finite(voxels: np.ndarray, source: object) -> None:
    if voxels.dtype.kind == "f" and not np.isfinite(voxels).all():
        raise InputError(f"{source} holds NaN or infinite values. Replace them, with 0 for example.")
