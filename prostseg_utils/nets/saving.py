"""Trained networks as the bytes of a `.keras` file, which can be cached and stored without Keras."""

import json
import re
import tempfile
from pathlib import Path

import keras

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
        return _in_precision(keras.saving.load_model(path), fastest_policy())


def _in_precision(model: keras.Model, policy: str) -> keras.Model:
    config = re.sub(r'"name": "(float32|mixed_b?float16)"', f'"name": "{policy}"', json.dumps(model.get_config()))
    copy = keras.Model.from_config(json.loads(config))
    copy.layers[-1].dtype_policy = "float32"  # the sigmoid
    copy.set_weights(model.get_weights())
    return copy
