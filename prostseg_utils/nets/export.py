"""The segmenter's trained network as ONNX, which runs without TensorFlow."""

import contextlib
import io
import tempfile
from pathlib import Path

import keras
import numpy as np
import onnx
from onnx import helper, numpy_helper

from prostseg_utils.nets.stack_unet import Neighbours


def to_onnx(saved: bytes) -> bytes:
    """From `saving.to_bytes`. Kernels are stored in float16, which halves the file; it computes in float32."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        Path(folder, "network.keras").write_bytes(saved)
        model = keras.saving.load_model(Path(folder, "network.keras"), {"Neighbours": Neighbours})
        model(np.zeros((1, 32, 32, 1), np.float32))  # Keras exports only a model that has been called
        path = Path(folder, "network.onnx")
        model.export(str(path), format="onnx", verbose=False)
        exported = onnx.load(path)
    for kernel in exported.graph.initializer:
        if kernel.data_type == onnx.TensorProto.FLOAT and len(kernel.dims) == 4:
            name = kernel.name
            kernel.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(kernel).astype(np.float16), f"{name}/half"))
            exported.graph.node.insert(0, helper.make_node("Cast", [kernel.name], [name], to=onnx.TensorProto.FLOAT))
    return bytes(exported.SerializeToString())
