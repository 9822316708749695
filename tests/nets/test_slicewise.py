"""Keras's own 3D layers are the independent implementation."""

import numpy as np
import pytest

from prostseg_utils.nets import precision, saving, training, unet
from prostseg_utils.nets.slicewise import slicewise

# isort: split
import keras
import tensorflow as tf
from keras import layers


@pytest.fixture(autouse=True)
def cpu_without_bfloat16(monkeypatch):
    for module in (precision, saving, training):
        monkeypatch.setattr(module, "fastest_policy", lambda: "float32")
    precision.begin(0)


def network_of(layer):
    inputs = keras.Input((4, 5, 6, 2))
    return keras.Model(inputs, layer(inputs))


@pytest.mark.parametrize(
    ("kind", "options", "replaced"),
    [
        (layers.Conv3D, {"kernel_size": 3, "padding": "same"}, True),
        (layers.Conv3D, {"kernel_size": (1, 3, 3), "padding": "same"}, True),
        (layers.Conv3D, {"kernel_size": (2, 3, 4), "padding": "same", "activation": "tanh"}, True),
        (layers.Conv3D, {"kernel_size": 1}, True),
        (layers.Conv3DTranspose, {"kernel_size": 2, "strides": 2}, True),
        (layers.Conv3DTranspose, {"kernel_size": (1, 2, 3), "strides": (1, 2, 3), "padding": "same"}, True),
        (layers.Conv3D, {"kernel_size": 3}, False),
        (layers.Conv3D, {"kernel_size": 3, "padding": "same", "strides": 2}, False),
        (layers.Conv3D, {"kernel_size": 3, "padding": "same", "use_bias": False}, False),
        (layers.Conv3DTranspose, {"kernel_size": 3, "strides": 2}, False),
    ],
)
def test_values_and_gradients_are_those_of_the_3d_layer(kind, options, replaced):
    model = network_of(kind(3, bias_initializer="random_normal", **options))
    x = tf.random.stateless_normal((2, 4, 5, 6, 2), (0, 1))
    found = []
    for network in (model, twin := slicewise(model)):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.sin(network(x))
        found.append([y, *tape.gradient(y, [x, *(weight.value for weight in model.weights)])])
    assert (twin is not model) == replaced
    for expected, actual in zip(*found, strict=True):
        np.testing.assert_allclose(actual, expected, atol=2e-4)


def test_fitting_trains_the_3d_network_itself(monkeypatch):
    x = np.random.default_rng(0).random((2, 4, 8, 8, 1), np.float32)
    recipe = {"loss": "dice", "learning_rate": 0.1, "epochs": 3, "optimizer": keras.optimizers.SGD}
    predictions = []
    for way in (slicewise, lambda model: model):
        monkeypatch.setattr(training, "slicewise", way)
        precision.begin(0)
        model = unet.patch_unet(x.shape[1:4], (2, 4), batch_norm=True)
        untrained = training.predict(model, x, 2)
        training.fit(model, lambda rng: [(x, np.float32(x > 0.5))], **recipe)
        predictions.append(training.predict(saving.from_bytes(saving.to_bytes(model)), x, 2))
    np.testing.assert_allclose(*predictions, atol=1e-5)
    assert np.abs(predictions[0] - untrained).max() > 1e-3
