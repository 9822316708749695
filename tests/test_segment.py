"""`prostseg segment` and `prostseg_utils.segment`, with the models that the demo trained."""

import shutil

import keras
import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

import prostseg_utils
from prostseg_utils.cli import main
from prostseg_utils.data.io import to_itk, write_volume
from prostseg_utils.data.labels import read_mask
from prostseg_utils.data.phantoms import make_phantom
from prostseg_utils.errors import InputError
from prostseg_utils.metrics.scores import dice
from prostseg_utils.nets.stack_unet import Neighbours
from prostseg_utils.preprocess.local_contrast import local_contrast
from prostseg_utils.runner.plan import Plan
from prostseg_utils.segmenter.model import Segmenter
from prostseg_utils.segmenter.passes import prepare

SYNTHETIC = "model trained on synthetic phantoms"


@pytest.fixture(scope="module")
def stranger():
    return make_phantom(0, 500)


def test_the_export_equals_the_keras_model(demo, stranger):
    model = keras.saving.load_model(demo.folder / "models" / "segmenter.keras", {"Neighbours": Neighbours})
    segmenter = Segmenter.from_folder(demo.folder / "models" / "segmenter")
    inputs = local_contrast(prepare(stranger[0]).voxels[:, ::2, ::2])
    inputs = np.pad(inputs, [(0, 0), (0, 96 - inputs.shape[1]), (0, 128 - inputs.shape[2]), (0, 0)])
    assert np.ptp(segmenter.predict(inputs)) > 0.9
    for stack in (inputs, inputs[9:10]):
        np.testing.assert_allclose(segmenter.predict(stack), model.predict_on_batch(stack)[..., 0], atol=5e-3)


def test_the_command_takes_a_runs_own_segmenter(demo, stranger, tmp_path):
    write_volume(stranger[0], tmp_path / "new.nrrd")
    assert main(["segment", str(tmp_path / "new.nrrd"), "-o", str(tmp_path / "out"), "--model", str(demo.folder)]) == 0
    assert dice(read_mask(tmp_path / "out" / "new.nii.gz").voxels, stranger[1].voxels) > 0.8
    assert pd.read_csv(tmp_path / "out" / "volumes.csv")["quality"][0].endswith(SYNTHETIC)


@pytest.mark.parametrize("orientation", ["RAS", "ASL"])
def test_storage_order_and_intensity_scale_change_nothing(demo, stranger, orientation):
    image = to_itk(stranger[0])
    plain = prostseg_utils.segment(image, demo.folder).mask
    turned = prostseg_utils.segment(sitk.Normalize(sitk.DICOMOrient(image, orientation)), demo.folder).mask
    assert dice(*(sitk.GetArrayFromImage(mask) > 0 for mask in (plain, sitk.DICOMOrient(turned, "LPS")))) > 0.999


@pytest.mark.parametrize("method", ["segmenter", "cnn3d_asm", "method2"])
@pytest.mark.parametrize("spread", [0, 100], ids=["blank", "noise"])
def test_an_image_without_a_prostate_is_flagged(demo, stranger, spread, method):
    image = stranger[0].with_voxels(spread * np.random.default_rng(0).rayleigh(size=stranger[0].grid.shape))
    assert set(prostseg_utils.segment(to_itk(image), demo.folder, method).flags) - {SYNTHETIC}


@pytest.mark.parametrize("method", ["cnn3d", "cnn3d_asm", "cnn2d", "method1", "method2"])
def test_a_replicated_method_gives_its_notebooks_mask(demo, phantoms, method):
    case = Plan.make("phantoms", "demo", str(demo.folder), []).folds["fold0"].test[0]
    mask = prostseg_utils.segment(to_itk(phantoms[case][0]), demo.folder, method).gland
    assert dice(mask.voxels, read_mask(demo.folder / "masks" / method / f"{case}.nii.gz").voxels) > 0.995


def test_a_wrong_model_or_scan_gets_a_message(demo, stranger, tmp_path, capsys):
    write_volume(stranger[0], tmp_path / "new.nrrd")

    def error(scan, model):
        assert main(["segment", str(tmp_path / scan), "-o", str(tmp_path / "out"), "--model", str(model)]) == 2
        return capsys.readouterr().err

    assert "is not a file" in error("absent.nii", demo.folder)
    assert "is not a run's folder" in error("new.nrrd", tmp_path)
    shutil.copy(demo.folder / "run.json", tmp_path)
    shutil.copytree(demo.folder / "models" / "segmenter", tmp_path / "models" / "segmenter")
    (tmp_path / "models" / "segmenter" / "network.onnx").write_bytes(b"cut off")
    assert "Cannot load the segmenter" in error("new.nrrd", tmp_path)
    assert not (tmp_path / "out").exists()
    with pytest.raises(InputError, match="not a ndarray"):
        prostseg_utils.segment(stranger[0].voxels, demo.folder)
