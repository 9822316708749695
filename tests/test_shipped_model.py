"""The weights in the package. They were trained on every labelled scan at hand, so nothing here scores them on one."""

import subprocess
import sys
import zipfile

import numpy as np
import pytest
import SimpleITK as sitk
from hatchling.builders.wheel import WheelBuilder
from PIL import Image
from support import ROOT, write_dicom

import prostseg_utils
from prostseg_utils.cli import main
from prostseg_utils.data.io import to_itk
from prostseg_utils.data.labels import read_mask
from prostseg_utils.data.phantoms import make_phantom
from prostseg_utils.data.scans import read_scan
from prostseg_utils.errors import InputError
from prostseg_utils.metrics.scores import dice

OFFLINE_AND_LIGHT = """
import sys
sys.modules.update(dict.fromkeys(["tensorflow", "keras", "matplotlib", "trimesh", "pandas"]))
def refuse_the_network(event, _):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemError("the network was used")
sys.addaudithook(refuse_the_network)
from prostseg_utils.cli import main
sys.exit(main())
"""


@pytest.fixture(scope="module")
def study(real_data):
    """It has no label, and is not among the training scans."""
    return real_data / "dicom-study"


def test_the_wheel_segments_offline_and_without_heavy_libraries(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
        assert 1e6 < sum(file.file_size for file in archive.infolist() if "/weights/" in file.filename) < 25e6
    image, label = make_phantom(0, 500)
    sitk.WriteImage(to_itk(image), tmp_path / "new.nrrd")
    command = [sys.executable, "-c", OFFLINE_AND_LIGHT, "segment", "new.nrrd", "-o", "out"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (process.returncode, process.stderr) == (0, "")
    scan, mask = (sitk.ReadImage(tmp_path / file) for file in ("new.nrrd", "out/new.nii.gz"))
    for field in ("GetSize", "GetSpacing", "GetOrigin", "GetDirection"):
        assert getattr(mask, field)() == pytest.approx(getattr(scan, field)(), abs=1e-4)
    assert dice(sitk.GetArrayFromImage(mask) > 0, label.voxels) > 0.8


def test_a_study_gives_a_plausible_gland_from_the_command_and_the_function(study, tmp_path, capsys):
    result = prostseg_utils.segment(study)
    assert 20 < result.volume_ml < 80 and result.quality == "ok" and result.series.startswith("series 4")
    assert main(["segment", str(study), "-o", str(tmp_path), "--dicom-seg"]) == 0
    assert capsys.readouterr().out == f"dicom-study: {result.volume_ml:.1f} mL, ok. Took {result.series}\n"
    assert np.array_equal(read_mask(tmp_path / "dicom-study.nii.gz", result.gland.grid).voxels, result.gland.voxels)
    assert (tmp_path / "dicom-study.dcm").exists()


def test_a_gland_far_from_the_centre_is_found(study):
    image = to_itk(read_scan(study).image)
    plain = sitk.GetArrayFromImage(prostseg_utils.segment(image).mask)
    moved = sitk.GetArrayFromImage(
        prostseg_utils.segment(sitk.ConstantPad(image[110:, 110:], [0] * 3, [250, 250, 0])).mask
    )
    assert dice(plain[:, 110:, 110:] > 0, moved[:, :-250, :-250] > 0) > 0.95


@pytest.mark.parametrize("series", [3, 5, 7, 8, 9], ids=["sagittal", "coronal", "ADC", "high b", "proton density"])
def test_the_studys_other_series_are_flagged(study, series):
    assert prostseg_utils.segment(study, series=series).flags


def test_an_adc_map_on_the_t2s_grid_is_flagged(study):
    t2, adc = (to_itk(read_scan(study, series).image) for series in (4, 7))
    assert prostseg_utils.segment(sitk.Resample(adc, t2)).flags


@pytest.mark.parametrize("spread", [0, 100], ids=["blank", "noise"])
def test_an_image_without_a_prostate_is_flagged(phantoms, spread):
    image = phantoms["Phantom00"][0]
    noise = image.with_voxels(spread * np.random.default_rng(0).rayleigh(size=image.grid.shape))
    assert prostseg_utils.segment(to_itk(noise)).flags


def test_no_result_or_message_names_the_patient(phantoms, tmp_path, capfd):
    image = phantoms["Phantom00"][0]
    write_dicom(tmp_path / "a", image.with_voxels(image.voxels.astype(np.uint16)), SeriesDescription="t2 QUILLFEATHER")
    assert main(["segment", str(tmp_path / "a"), "-o", str(tmp_path / "out"), "--probability", "--surface"]) == 0
    masks = [sitk.ReadImage(path) for path in (tmp_path / "out").rglob("*.nii.gz")]
    texts = [*capfd.readouterr(), str(Image.open(tmp_path / "out" / "a.png").info)]
    texts += [mask.GetMetaData(key) for mask in masks for key in mask.GetMetaDataKeys()]
    texts += [path.read_text("latin-1") for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert len(masks) == 2
    assert not [word for word in ("quillfeather", "barnaby", "mrn7734901", "19510317") if word in str(texts).lower()]


def test_the_studies_methods_need_a_run(phantoms):
    with pytest.raises(InputError, match=r"No weights are shipped for cnn3d\. Give --model"):
        prostseg_utils.segment(to_itk(phantoms["Phantom00"][0]), method="cnn3d")
