"""The thesis's 2D network: segmentation-models' U-Net on an ImageNet ResNet-34 (§3.6.2)."""

import contextlib
import io
import os

import keras
import numpy as np
from keras import layers

from prostseg_utils.nets.unet import BACKGROUND_LOGIT

BLOCKS_PER_STAGE = (3, 4, 6, 3)
SKIPS = ("layer3_out", "layer2_out", "layer1_out", "stem_out")


def resnet34(shape: tuple[int, ...], weights: dict[str, np.ndarray] | None) -> keras.Model:
    """torchvision's ResNet-34 without its classifier, filled from a state dict in that naming.

    segmentation-models' own ResNet is the pre-activation variant, which these weights do not fit.
    """

    def conv_bn(x: keras.KerasTensor, n: int, size: int, stride: int, conv: str, bn: str) -> keras.KerasTensor:
        # Keras's "same" pads a strided convolution on one side only; PyTorch pads both.
        if stride > 1 and size > 1:
            x = layers.ZeroPadding2D(size // 2)(x)
        convolution = layers.Conv2D(n, size, stride, "same" if stride == 1 else "valid", use_bias=False)
        norm = layers.BatchNormalization(epsilon=1e-5, momentum=0.9)
        x = norm(convolution(x))
        if weights is not None:
            convolution.set_weights([weights[f"{conv}.weight"].transpose(2, 3, 1, 0)])
            norm.set_weights([weights[f"{bn}.{k}"] for k in ("weight", "bias", "running_mean", "running_var")])
        return x

    inputs = keras.Input((*shape, 3))
    x = layers.ReLU(name="stem_out")(conv_bn(inputs, 64, 7, 2, "conv1", "bn1"))
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
    for stage, blocks in enumerate(BLOCKS_PER_STAGE, start=1):
        n = 32 * 2**stage
        for block in range(blocks):
            name, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
            y = layers.ReLU()(conv_bn(x, n, 3, stride, f"{name}.conv1", f"{name}.bn1"))
            y = conv_bn(y, n, 3, 1, f"{name}.conv2", f"{name}.bn2")
            if stride > 1:
                x = conv_bn(x, n, 1, stride, f"{name}.downsample.0", f"{name}.downsample.1")
            x = layers.ReLU(name=f"layer{stage}_out" if block == blocks - 1 else None)(layers.Add()([x, y]))
    return keras.Model(inputs, x)


def resnet34_unet(shape: tuple[int, ...], weights: dict[str, np.ndarray] | None) -> keras.Model:
    """A 1 → 3 channel convolution, then the U-Net. With `weights` None the encoder is random."""
    os.environ["SM_FRAMEWORK"] = "tf.keras"  # the default fails to import under Keras 3
    with contextlib.redirect_stdout(io.StringIO()):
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
