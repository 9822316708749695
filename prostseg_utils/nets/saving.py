"""Trained networks as the bytes of a `.keras` file, which can be cached and stored without Keras."""

import json
import re
import tempfile
from pathlib import Path
from typing import Any

import keras
import numpy as np

from prostseg_utils.nets.precision import fastest_policy


def to_bytes(model: keras.Model) -> bytes:
    """The architecture and weights, in float32 and without the optimiser, so that any machine loads them."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.keras")
        _in_precision(model, "float32").save(path)
        return path.read_bytes()


def from_bytes(saved: bytes) -> keras.Model:
    """The network, ready to predict in this machine's fastest precision."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.keras")
        path.write_bytes(saved)
        return _norms_folded(_in_precision(keras.saving.load_model(path), fastest_policy()))


def _norms_folded(model: keras.Model) -> keras.Model:
    """After training, a batch normalisation is a fixed gain and offset, which its convolution can apply for free."""
    convolutions = (layer for layer in model.layers if isinstance(layer, keras.layers.Conv2D | keras.layers.Conv3D))
    by_output = {id(layer.output): layer for layer in convolutions if layer.use_bias}
    folded = []
    for norm in (layer for layer in model.layers if isinstance(layer, keras.layers.BatchNormalization)):
        if convolution := by_output.get(id(norm.input)):
            (kernel, bias), (gain, offset, mean, variance) = convolution.get_weights(), norm.get_weights()
            factor = gain / np.sqrt(variance + norm.epsilon)
            convolution.set_weights([kernel * factor, (bias - mean) * factor + offset])
            folded.append(norm)

    def call(layer: keras.Layer, inputs: Any, **options: Any) -> Any:
        return inputs if layer in folded else layer(inputs, **options)

    return keras.models.clone_model(model, clone_function=lambda layer: layer, call_function=call) if folded else model


def _in_precision(model: keras.Model, policy: str) -> keras.Model:
    config = re.sub(r'"name": "(float32|mixed_b?float16)"', f'"name": "{policy}"', json.dumps(model.get_config()))
    copy = keras.Model.from_config(json.loads(config))
    copy.layers[-1].dtype_policy = "float32"  # the sigmoid
    copy.set_weights(model.get_weights())
    return copy
