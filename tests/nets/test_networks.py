import json
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache

from prostseg_utils.data.download import IMAGENET_REPOSITORY, resnet34_weights
from prostseg_utils.nets import precision, resnet_unet, saving, training, unet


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
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=False).returncode == 0
