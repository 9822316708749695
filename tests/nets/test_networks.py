import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import keras
import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache

from prostseg_utils.data.download import IMAGENET_REPOSITORY, resnet34_weights
from prostseg_utils.nets import precision, resnet_unet, saving, training, unet
from prostseg_utils.nets.fine_tuning import FineTuningAdam
from prostseg_utils.nets.resnet import ENCODER_PREFIX, ResNet34
from prostseg_utils.nets.stack_unet import Neighbours


@pytest.fixture(autouse=True)
def _float32():
    keras.config.set_dtype_policy("float32")
    yield
    keras.config.set_dtype_policy("float32")


@pytest.mark.parametrize(("filters", "parameters"), [(8, 1_192_593), (32, 19_068_993)])
def test_the_thesis_parameter_counts(filters, parameters):
    model = unet.thesis_unet((24, 512, 512), filters, depth=4)
    assert model.count_params() == parameters
    assert model.output_shape == (None, 24, 512, 512, 1)


def test_method_2_pools_by_averaging():
    kinds = {type(layer).__name__ for layer in unet.average_pooling_unet((32, 32, 3), (4, 8)).layers}
    assert "AveragePooling2D" in kinds
    assert "MaxPooling2D" not in kinds


@pytest.mark.parametrize("residual", [False, True])
def test_only_the_resnet_passes_a_signal_around_its_convolutions(residual):
    model = unet.patch_unet((4, 8, 8), (4, 8), residual=residual)
    for layer in model.layers:
        if isinstance(layer, keras.layers.Conv3D) and max(layer.kernel_size) > 1:
            layer.set_weights([0 * weights for weights in layer.get_weights()])
    output = model.predict_on_batch(np.random.default_rng(0).normal(size=(1, 4, 8, 8, 1)))
    assert (np.ptp(output) > 1e-3) == residual
    assert ("Concatenate" in [kind for kind, _, _ in unet.list_layers(model)]) != residual


def test_a_level_of_two_slices_trains_in_bfloat16():
    """glibc fills fresh memory with 3e38 here, so a gradient that reads any makes the loss overflow."""
    script = """
import keras, numpy as np
from prostseg_utils.nets import training, unet
keras.config.set_dtype_policy("mixed_bfloat16")
model, x = unet.thesis_unet((16, 24, 24), 12, 4, True), np.random.default_rng(0).random((1, 16, 24, 24, 1), "f")
training.fit(model, lambda _: iter([(x, x.round())] * 3), loss="dice", learning_rate=1e-3, epochs=1)
assert all(np.isfinite(np.float32(variable)).all() for variable in model.optimizer.variables)
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"MALLOC_PERTURB_": "128"}, check=True)


def test_the_encoder_gives_timms_outputs():
    """`timm_resnet34.json` is from `benchmarks/check_encoder.py`, which ran timm on this input."""
    if not try_to_load_from_cache(IMAGENET_REPOSITORY, "model.safetensors"):
        pytest.skip("the ImageNet weights have not been downloaded; any run on real data fetches them")
    expected = json.loads(Path(__file__).with_name("timm_resnet34.json").read_text())
    picture = np.random.default_rng(0).normal(size=(1, 64, 64, 3)).astype(np.float32)
    features = resnet_unet.resnet34((64, 64), resnet34_weights("imagenet")).predict_on_batch(picture)
    np.testing.assert_allclose(features[0, :, :, :32], expected, atol=2e-3)


@pytest.mark.parametrize("policy", ["mixed_bfloat16", "mixed_float16"])
def test_a_network_is_stored_in_float32_and_predicts_the_same(tmp_path, policy):
    keras.config.set_dtype_policy(policy)
    model = unet.average_pooling_unet((8, 8, 1), (4, 8))
    inputs = np.random.default_rng(0).normal(size=(2, 8, 8, 1)).astype(np.float32)
    recipe = {"loss": "dice", "learning_rate": 1e-2, "epochs": 2, "cosine_decay": True}
    training.fit(model, lambda _: iter([(inputs, np.float32(inputs > 0))]), **recipe)
    (tmp_path / "model.keras").write_bytes(saving.to_bytes(model))
    stored = keras.saving.load_model(tmp_path / "model.keras")
    assert {layer.dtype_policy.name for layer in stored.layers[1:]} == {"float32"}
    loaded = saving.from_bytes(saving.to_bytes(model))
    assert loaded.layers[1].dtype_policy.name == precision.fastest_policy()
    for copy in (stored, loaded):
        np.testing.assert_allclose(training.predict(copy, inputs, 2), training.predict(model, inputs, 2), atol=0.02)


def test_networks_need_neither_simpleitk_nor_our_own_tensorflow_import():
    script = """
import sys, keras
sys.modules["SimpleITK"] = sys.modules["tensorflow"] = None
from prostseg_utils.nets import batches, precision, resnet_unet, saving, training, unet
from prostseg_utils.segmenter import train
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=False).returncode == 0


def test_folding_the_norms_keeps_the_encoders_outputs():
    rng = np.random.default_rng(0)
    weights = {"conv1.weight": rng.normal(0, 0.1, (64, 3, 7, 7))}
    weights |= {f"bn1.{key}": rng.uniform(0.5, 2, 64) for key in ("weight", "bias", "running_mean", "running_var")}
    inputs, picture = keras.Input((16, 16, 3)), rng.normal(size=(2, 16, 16, 3))
    plain, folded = (keras.Model(inputs, ResNet34(weights, fold).stem(inputs))(picture) for fold in (False, True))
    np.testing.assert_allclose(folded, plain, atol=1e-4)


def test_a_loaded_network_has_no_batch_norms_and_predicts_the_same(monkeypatch):
    monkeypatch.setattr(saving, "fastest_policy", lambda: "float32")
    rng, model = np.random.default_rng(0), unet.patch_unet((4, 8, 8), (4, 8, 8), batch_norm=True)
    for norm in (layer for layer in model.layers if isinstance(layer, keras.layers.BatchNormalization)):
        norm.set_weights([rng.uniform(0.5, 1.5, weights.shape) for weights in norm.get_weights()])
    loaded, inputs = saving.from_bytes(saving.to_bytes(model)), rng.normal(size=(2, 4, 8, 8, 1))
    assert not any(isinstance(layer, keras.layers.BatchNormalization) for layer in loaded.layers)
    np.testing.assert_allclose(loaded(inputs), model(inputs), rtol=1e-3, atol=1e-7)


def test_fine_tuning_learns_under_a_gpus_loss_scaling():
    keras.utils.set_random_seed(0)
    keras.config.set_dtype_policy("mixed_float16")
    model, inputs = unet.average_pooling_unet((8, 8, 1), (8,)), np.random.default_rng(0).normal(size=(4, 8, 8, 1))
    optimizer = partial(FineTuningAdam, encoder_rate=0.25, centre_gradients=True)
    recipe = {"loss": "cross_entropy", "learning_rate": 2e-2, "epochs": 40, "optimizer": optimizer}
    history = training.fit(model, lambda _: iter([(inputs, np.float32(inputs > 0))]), **recipe)
    assert isinstance(model.optimizer, keras.optimizers.LossScaleOptimizer)
    assert history[-1]["loss"] < history[0]["loss"] / 3


def test_each_slice_gets_its_neighbours():
    below, above = Neighbours()(np.arange(4.0).reshape(4, 1, 1, 1))
    assert (np.ravel(below).tolist(), np.ravel(above).tolist()) == ([0, 0, 1, 2], [1, 2, 3, 3])


def test_fine_tuning_slows_the_encoder_and_centres_hidden_filters():
    names = (f"{ENCODER_PREFIX}conv", "decoder")
    kernels = [keras.Variable(np.zeros((1, 1, 4, 2), np.float32), name=name) for name in names]
    gradient = np.tile(np.float32([1, 2, 3, 4])[:, None], (1, 1, 1, 2))
    FineTuningAdam(0.1, encoder_rate=0.25, centre_gradients=True).apply([gradient] * 2, kernels)
    # Adam's first step is the learning rate, against the sign of the centred gradient.
    for kernel, step in zip(kernels, (0.025, 0.1), strict=True):
        np.testing.assert_allclose(kernel.numpy()[0, 0, :, 0], step * np.array([1, 1, -1, -1]), rtol=1e-3)
