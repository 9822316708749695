"""Shapes with known answers, and ways to start the product."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid
from scipy.spatial.transform import Rotation

from prostseg_utils.data.io import itk_grid, write_volume
from prostseg_utils.data.volume import Grid, Volume

ROOT = Path(__file__).parents[1]
SOURCE_CAPTIONS = [
    *(f"Thesis Fig. 3.{n}" for n in range(1, 38)),
    *(f"Thesis Fig. 4.{n}" for n in range(1, 7)),
    *(f"Paper Fig. {n}" for n in range(1, 6)),
    "Thesis Table 3.1",
    *(f"Thesis Table 4.{n}" for n in range(1, 9)),
    *(f"Paper Table {n}" for n in range(1, 5)),
]


def tilted_grid(shape=(20, 64, 72), spacing_mm=(3.0, 0.9, 0.8), degrees=(14, -5, 7)):
    axes = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()[:, ::-1]
    return Grid(shape, np.array(spacing_mm), np.array([-31.0, 12.5, 80.0]), axes)


def from_itk(image):
    return Volume(sitk.GetArrayFromImage(image), itk_grid(image))


def frame_points(grid):
    return grid.indices_to_frame(np.moveaxis(np.indices(grid.shape), 0, -1))


def ellipsoid(grid, radii_mm=(21, 15, 18), centre_mm=(0, 0, 0)):
    return Volume((((frame_points(grid) - centre_mm) / radii_mm) ** 2).sum(axis=-1) < 1, grid)


def small_scan(seed=0):
    """Noise with a bright gland off the centre, so that any mirroring or shift shows, and its label."""
    label = ellipsoid(tilted_grid((10, 36, 40), (3.0, 1.5, 1.25)), (9, 12, 8), (8, -5, 2))
    noise = np.random.default_rng(seed).integers(0, 900, label.grid.shape)
    return label.with_voxels((noise + 40 * label.voxels).astype(np.uint16)), label


def assert_same(volume, expected, atol_mm=1e-3):
    """Equal voxels in equal places, however each is stored."""
    volume, expected = volume.as_axial(), expected.as_axial()
    assert np.array_equal(volume.voxels, expected.voxels)
    for name in ("spacing_mm", "origin_mm", "axes"):
        np.testing.assert_allclose(getattr(volume.grid, name), getattr(expected.grid, name), atol=atol_mm)


def write_dicom(folder, image, **tags):
    """A series of 16-bit slices, whose names and numbers are shuffled. Returns the files in order of position."""
    folder.mkdir(parents=True, exist_ok=True)
    grid, paths = image.grid, []
    shared = {
        "SOPClassUID": MRImageStorage,
        "Modality": "MR",
        "PatientName": "Quillfeather^Barnaby",
        "PatientID": "MRN7734901",
        "PatientBirthDate": "19510317",
        "StudyInstanceUID": "1.2.826.0.1.3680043.8.498.1",
        "FrameOfReferenceUID": "1.2.826.0.1.3680043.8.498.2",
        "SeriesInstanceUID": generate_uid(),
        "SeriesNumber": 4,
        "SeriesDescription": "t2_tse_tra",
        "SliceThickness": f"{grid.spacing_mm[0]:g}",
        "PixelSpacing": [f"{mm:.6f}" for mm in grid.spacing_mm[1:]],
        "ImageOrientationPatient": [f"{x:.6f}" for x in grid.axes[:, :0:-1].T.ravel()],
    }
    for index, number in enumerate(np.random.default_rng(0).permutation(grid.shape[0])):
        header = pydicom.Dataset()
        header.update(shared | tags)
        header.SOPInstanceUID, header.InstanceNumber = generate_uid(), int(number)
        header.ImagePositionPatient = [f"{x:.5f}" for x in grid.to_patient_mm(np.array([index, 0, 0]))]
        header.set_pixel_data(np.ascontiguousarray(image.voxels[index]), "MONOCHROME2", 16)
        header.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        paths.append(folder / f"IM{number}")
        header.save_as(paths[-1], enforce_file_format=True)
    return paths


def write_cohort(folder, scans):
    for name, (image, label) in scans.items():
        write_volume(image, folder / "images" / f"{name}.mha")
        write_volume(label, folder / "labels" / f"{name}.mha")
    return folder


def runall(*arguments, cwd):
    command = [sys.executable, ROOT / "runall.py", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def assert_same_results(folder, whole):
    """Of a run with `--main-only`, and a whole one. Only the whole one has the ablations' rows."""
    for path in folder.glob("masks/*/*"):
        assert path.read_bytes() == (whole / path.relative_to(folder)).read_bytes()
    for path in {*folder.glob("tables/*"), folder / "metrics.csv"} - {folder / "tables" / "claims.csv"}:
        assert set(path.read_bytes().splitlines()) <= set((whole / path.relative_to(folder)).read_bytes().splitlines())
    assert len(list(folder.glob("masks/method[12]/*"))) == 2 * 20


def forget(folder, step, model):
    """Remove from the cache the training that made a model."""
    network = (folder / "models" / f"{model}.keras").read_bytes()
    (path,) = (path for path in (folder / "cache" / step).iterdir() if network in path.read_bytes())
    path.unlink()
