"""3D convolutions computed as 2D ones, for training on a CPU.

Without AVX-512, oneDNN finds a 3D kernel's gradient a hundred times more slowly than a 2D one's.
"""

from functools import reduce
from typing import Any

import keras
from keras import layers, ops


def slicewise(model: keras.Model) -> keras.Model:
    """The same function of the same variables, so that training it trains `model`."""
    if not isinstance(model, keras.Function) or all(_replacement(layer) is layer for layer in model.layers):
        return model
    return keras.models.clone_model(model, clone_function=_replacement)


def _replacement(layer: keras.Layer) -> keras.Layer:
    if type(layer) not in (layers.Conv3D, layers.Conv3DTranspose) or not layer.use_bias or max(layer.dilation_rate) > 1:
        return layer
    if type(layer) is layers.Conv3DTranspose:
        return _Upsampling(layer) if layer.strides == layer.kernel_size else layer
    keeps_shape = max(layer.strides) == 1 and (layer.padding == "same" or max(layer.kernel_size) == 1)
    return _Convolution(layer) if keeps_shape and layer.groups == 1 else layer


class _Replacement(keras.Layer):
    def __init__(self, original: keras.Layer) -> None:
        super().__init__(dtype=original.dtype_policy)
        self.original = original

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(self.original.compute_output_shape(input_shape))

    def finish(self, y: Any, shape: tuple[Any, ...]) -> Any:
        return self.original.activation(ops.reshape(y, (*shape, self.original.filters)) + self.original.bias)


class _Convolution(_Replacement):
    """Each plane of the kernel convolves every slice, and the results are shifted and added up.

    Shifting the inputs instead would keep three copies of them for the gradient.
    """

    def call(self, x: Any) -> Any:
        shape, planes = (*ops.shape(x)[:4], self.original.filters), ops.unstack(self.original.kernel)
        slices, shifted = ops.reshape(x, (-1, *ops.shape(x)[2:])), []
        for offset, plane in enumerate(planes, start=-((len(planes) - 1) // 2)):
            y = ops.reshape(ops.conv(slices, plane, padding="same"), shape)
            if offset:  # with `padded[:, z:]`, the slicing's gradient would take as long as the convolution's
                padded = ops.pad(y, [(0, 0), (max(-offset, 0), max(offset, 0)), (0, 0), (0, 0), (0, 0)])
                y = ops.slice(padded, (0, max(offset, 0), 0, 0, 0), shape)
            shifted.append(y)
        return self.finish(reduce(ops.add, shifted), shape[:4])


class _Upsampling(_Replacement):
    """Each voxel becomes a block of its own."""

    def call(self, x: Any) -> Any:
        blocks = ops.einsum("nzyxi,dhwoi->nzdyhxwo", x, self.original.kernel)
        sides = (n * stride for n, stride in zip(ops.shape(x)[1:4], self.original.strides, strict=True))
        return self.finish(blocks, (-1, *sides))
