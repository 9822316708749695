"""The thesis's 2D network: segmentation-models' U-Net on an ImageNet ResNet-34 (§3.6.2)."""

import contextlib
import io
import os
import warnings

import keras
import numpy as np
from keras import layers

from prostseg_utils.nets.resnet import BLOCKS_PER_STAGE, ResNet34
from prostseg_utils.nets.unet import BACKGROUND_LOGIT

SKIPS = ("layer3_out", "layer2_out", "layer1_out", "stem_out")


def resnet34(shape: tuple[int, ...], weights: dict[str, np.ndarray] | None) -> keras.Model:
    """segmentation-models' own ResNet is the pre-activation variant, which torchvision's weights do not fit."""
    encoder, inputs = ResNet34(weights), keras.Input((*shape, 3))
    x = encoder.stem(inputs)
    for stage, blocks in enumerate(BLOCKS_PER_STAGE, start=1):
        x = encoder.stage(x, stage, blocks)
    return keras.Model(inputs, x)


def resnet34_unet(shape: tuple[int, ...], weights: dict[str, np.ndarray] | None) -> keras.Model:
    """A 1 → 3 channel convolution, then the U-Net. With `weights` None the encoder is random."""
    os.environ["SM_FRAMEWORK"] = "tf.keras"  # the default fails to import under Keras 3
    # It prints a greeting, and Python warns of backslashes in its docstrings.
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        from segmentation_models.models import unet
    # segmentation-models sets these only on the way through its own `Unet()`.
    unet.backend, unet.layers, unet.models, unet.keras_utils = keras.backend, layers, keras.models, keras.utils
    body = unet.build_unet(resnet34(shape, weights), unet.DecoderUpsamplingX2Block, SKIPS, activation="linear")
    for layer in body.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.9  # at 0.99 the running statistics lag epochs behind the weights
    body.get_layer("final_conv").bias.assign([BACKGROUND_LOGIT])
    inputs = keras.Input((*shape, 1))
    # Starting as grey in all three channels shows the encoder the kind of picture that it knows.
    colour = layers.Conv2D(3, 1, kernel_initializer="ones")(inputs)
    return keras.Model(inputs, layers.Activation("sigmoid", dtype="float32")(body(colour)))
