"""3D convolutions computed as 2D ones, for training on a CPU.

Without AVX-512, oneDNN finds a 3D kernel's gradient a hundred times more slowly than a 2D one's.
"""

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
    """Each slice takes its neighbours as further channels."""

    def call(self, x: Any) -> Any:
        shape, depth = ops.shape(x), self.original.kernel_size[0]
        padded = ops.pad(x, [(0, 0), ((depth - 1) // 2, depth // 2), (0, 0), (0, 0), (0, 0)])
        # With `padded[:, z:...]`, the gradient of the slicing would take as long as the convolution's.
        stacked = ops.concatenate([ops.slice(padded, (0, z, 0, 0, 0), shape) for z in range(depth)], -1)
        slices = ops.reshape(stacked, (-1, *shape[2:4], depth * shape[4]))
        kernel = ops.concatenate(ops.unstack(self.original.kernel), 2)
        return self.finish(ops.conv(slices, kernel, padding="same"), shape[:4])


class _Upsampling(_Replacement):
    """Each voxel becomes a block of its own."""

    def call(self, x: Any) -> Any:
        blocks = ops.einsum("nzyxi,dhwoi->nzdyhxwo", x, self.original.kernel)
        sides = (n * stride for n, stride in zip(ops.shape(x)[1:4], self.original.strides, strict=True))
        return self.finish(blocks, (-1, *sides))
