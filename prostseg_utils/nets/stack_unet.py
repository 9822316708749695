"""The segmenter's network: a 2D U-Net on an ImageNet encoder, whose slices exchange features.

A batch is one scan's slices in order, so one network takes any number of slices of any size.
"""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from prostseg_utils.nets.resnet import ResNet34
from prostseg_utils.nets.unet import BACKGROUND_LOGIT, convolve


@keras.saving.register_keras_serializable("prostseg")
class Neighbours(layers.Layer):
    """For each slice, the one below and the one above. At either end the slice stands in for its neighbour."""

    def call(self, x: Any) -> list[Any]:
        count = ops.shape(x)[0]
        # Slicing would read better, but its gradient takes a tenth of a training step.
        return [ops.take(x, ops.clip(ops.arange(count) + step, 0, count - 1), axis=0) for step in (-1, 1)]

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> list[tuple[int | None, ...]]:
        return [input_shape] * 2


def stack_unet(blocks: tuple[int, ...], across_slices: bool, weights: dict[str, np.ndarray] | None) -> keras.Model:
    """`blocks` counts the ResNet-34 blocks kept in each stage. Rows and columns are multiples of 32."""
    encoder = ResNet34(weights, fold_norms=True)
    exchange = _exchange if across_slices else lambda x: x
    inputs = keras.Input((None, None, 1))
    below, above = Neighbours()(inputs) if across_slices else (inputs, inputs)
    x = encoder.stem(layers.Concatenate()([below, inputs, above]))
    skips = [layers.Conv2D(32, 1, use_bias=False)(x)]
    for stage, count in enumerate(blocks, start=1):
        x = exchange(encoder.stage(x, stage, count))
        skips.append(x)
    x = exchange(convolve(skips.pop(), 128, (1, 1)))
    while skips:
        skip = skips.pop()
        width = skip.shape[-1]
        x = convolve(layers.Add()([layers.Conv2DTranspose(width, 2, strides=2)(x), skip]), width, (3, 3))
        x = exchange(x) if skips else x
    # Labels are smooth at this pixel size, so the last doubling needs no weights.
    logits = layers.Conv2D(1, 1, bias_initializer=keras.initializers.Constant(BACKGROUND_LOGIT))(x)
    doubled = layers.UpSampling2D(interpolation="bilinear", dtype="float32")(logits)
    model = keras.Model(inputs, layers.Activation("sigmoid", dtype="float32")(doubled))
    model.supports_jit = False  # some TensorFlow releases have no XLA gradient for bilinear resizing
    return model


def _exchange(x: keras.KerasTensor) -> keras.KerasTensor:
    """Add a mix of both neighbours' features. It starts at zero, so that the pretrained features stay valid."""
    mix = layers.Conv2D(x.shape[-1], 1, use_bias=False, kernel_initializer="zeros")
    return layers.Add()([x, mix(layers.Concatenate()(Neighbours()(x)))])
