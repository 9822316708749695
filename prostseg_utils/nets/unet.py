"""One U-Net builder, for 2D and 3D, and the studies' networks made with it."""

from collections.abc import Sequence
from dataclasses import dataclass

import keras
from keras import layers

# Most voxels are background, so every network starts out predicting about 5% gland.
BACKGROUND_LOGIT = -3.0


@dataclass(frozen=True)
class Level:
    """One resolution: its two encoder convolutions, and how the level above is pooled to reach it."""

    filters: tuple[int, int]
    kernel: tuple[int, ...]
    pool: tuple[int, ...]


def convolve(
    x: keras.KerasTensor, filters: int, kernel: tuple[int, ...], batch_norm: bool = False
) -> keras.KerasTensor:
    convolution = layers.Conv3D if len(kernel) == 3 else layers.Conv2D
    # On exactly two slices, oneDNN's bfloat16 gradient of the kernel holds uninitialised memory (TensorFlow 2.22).
    dtype = "float32" if len(kernel) == 3 and x.shape[1] == 2 else None
    x = convolution(filters, kernel, padding="same", kernel_initializer="he_normal", dtype=dtype)(x)
    if batch_norm:
        x = layers.BatchNormalization(momentum=0.9)(x)
    return layers.Activation("relu")(x)


def _convolve_twice(
    x: keras.KerasTensor, filters: tuple[int, int], kernel: tuple[int, ...], batch_norm: bool, residual: bool
) -> keras.KerasTensor:
    y = convolve(convolve(x, filters[0], kernel, batch_norm), filters[1], kernel, batch_norm)
    if not residual:
        return y
    return layers.Add()([y, x if x.shape[-1] == filters[1] else convolve(x, filters[1], (1,) * len(kernel))])


def probability_head(x: keras.KerasTensor) -> keras.KerasTensor:
    """A 1 × 1 convolution and a sigmoid."""
    convolution = layers.Conv3D if len(x.shape) == 5 else layers.Conv2D
    bias = keras.initializers.Constant(BACKGROUND_LOGIT)
    return layers.Activation("sigmoid", dtype="float32")(convolution(1, 1, bias_initializer=bias)(x))


def unet(
    input_shape: tuple[int, ...],
    levels: Sequence[Level],
    average_pooling: bool = False,
    narrow_upsampling: bool = False,
    batch_norm: bool = False,
    residual: bool = False,
) -> keras.Model:
    """A U-Net with transposed convolutions, which keep their channels unless `narrow_upsampling`.

    A `residual` one adds each pair of convolutions to its input, and adds the skips where a U-Net concatenates them.
    """
    rank = len(input_shape) - 1
    pooling = getattr(layers, f"{'Average' if average_pooling else 'Max'}Pooling{rank}D")
    transposed = getattr(layers, f"Conv{rank}DTranspose")
    x = inputs = keras.Input(input_shape)
    skips = []
    for level in levels:
        if max(level.pool) > 1:
            x = pooling(level.pool)(x)
        x = _convolve_twice(x, level.filters, level.kernel, batch_norm, residual)
        skips.append(x)
    for below, level, skip in reversed(list(zip(levels[1:], levels, skips, strict=False))):
        width = level.filters[1]
        x = transposed(width if narrow_upsampling else x.shape[-1], below.pool, strides=below.pool)(x)
        x = (layers.Add if residual else layers.Concatenate)()([x, skip])
        x = _convolve_twice(x, (width, width), level.kernel, batch_norm, residual)
    return keras.Model(inputs, probability_head(x))


def thesis_unet(shape: tuple[int, ...], filters: int, depth: int, batch_norm: bool = False) -> keras.Model:
    """The 3D U-Net of thesis Table 3.1: 1,192,593 parameters at 8 filters and depth 4."""
    levels = [
        Level((filters * 2**i, filters * 2 ** (i + 1)), (3, 3, 3), (2, 2, 2) if i else (1, 1, 1)) for i in range(depth)
    ]
    return unet((*shape, 1), levels, batch_norm=batch_norm)


def patch_unet(
    shape: tuple[int, ...], filters: tuple[int, ...], batch_norm: bool = False, residual: bool = False
) -> keras.Model:
    """The paper's patch-wise 3D U-Net, or its 3D ResNet. Slices are thick, so the first level works within them."""
    pools = [(1, 1, 1), (1, 2, 2)] + [(2, 2, 2)] * len(filters)
    levels = [Level((n, n), (3 if i else 1, 3, 3), pools[i]) for i, n in enumerate(filters)]
    return unet((*shape, 1), levels, narrow_upsampling=True, batch_norm=batch_norm, residual=residual)


def average_pooling_unet(shape: tuple[int, ...], filters: tuple[int, ...]) -> keras.Model:
    """The paper's Method 2, for slices of `shape` = (rows, columns, channels)."""
    levels = [Level((n, n), (3, 3), (2, 2) if i else (1, 1)) for i, n in enumerate(filters)]
    return unet(shape, levels, average_pooling=True, narrow_upsampling=True)


def shapemask_net(shape: tuple[int, ...], filters: tuple[int, ...]) -> keras.Model:
    """The paper's Method 1: like ShapeMask's mask head, a short stack with no skip connections.

    It halves the slice, applies one convolution per entry of `filters`, and deconvolves.
    """
    inputs = keras.Input(shape)
    x = layers.Conv2D(filters[0], 4, strides=2, padding="same", activation="relu")(inputs)
    for n in filters:
        x = convolve(x, n, (3, 3))
    x = layers.Conv2DTranspose(filters[-1], 2, strides=2, activation="relu")(x)
    return keras.Model(inputs, probability_head(x))


def list_layers(model: keras.Model) -> list[tuple[str, tuple[int, ...], int]]:
    """Each layer's kind, its output's shape with the channels last, and its number of parameters."""
    return [(type(layer).__name__, tuple(layer.output.shape[1:]), layer.count_params()) for layer in model.layers]
