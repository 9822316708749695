"""torchvision's ResNet-34 without its classifier, filled from a state dict in that naming."""

from dataclasses import dataclass

import keras
import numpy as np
from keras import layers

BLOCKS_PER_STAGE = (3, 4, 6, 3)
NORM_EPSILON = 1e-5
ENCODER_PREFIX = "encoder_"


@dataclass(frozen=True)
class ResNet34:
    """Lays the encoder's parts on a tensor. With `weights` None they start at random.

    `fold_norms` merges each batch normalisation, as ImageNet left it, into its convolution. That
    trains faster on a CPU, and a batch may then hold a single patient.
    """

    weights: dict[str, np.ndarray] | None
    fold_norms: bool = False

    def stem(self, picture: keras.KerasTensor) -> keras.KerasTensor:
        """64 channels at half the size."""
        return layers.ReLU(name="stem_out")(self._convolve(picture, 64, 7, 2, "conv1", "bn1"))

    def stage(self, x: keras.KerasTensor, stage: int, blocks: int) -> keras.KerasTensor:
        """The first `blocks` of stage 1, 2, 3 or 4. Each stage halves the size."""
        if stage == 1:
            x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
        n = 32 * 2**stage
        for block in range(blocks):
            name, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
            y = layers.ReLU()(self._convolve(x, n, 3, stride, f"{name}.conv1", f"{name}.bn1"))
            y = self._convolve(y, n, 3, 1, f"{name}.conv2", f"{name}.bn2")
            if stride > 1:
                x = self._convolve(x, n, 1, stride, f"{name}.downsample.0", f"{name}.downsample.1")
            x = layers.ReLU(name=f"layer{stage}_out" if block == blocks - 1 else None)(layers.Add()([x, y]))
        return x

    def _convolve(self, x: keras.KerasTensor, n: int, size: int, stride: int, conv: str, bn: str) -> keras.KerasTensor:
        # Keras's "same" pads a strided convolution on one side only; PyTorch pads both.
        # And on a map narrower than its kernel, oneDNN's gradient of "same" is very slow without AVX-512.
        padding = "valid" if stride > 1 or x.shape[1] in range(size) else "same"
        if padding == "valid" and size > 1:
            x = layers.ZeroPadding2D(size // 2)(x)
        convolution = layers.Conv2D(n, size, stride, padding, use_bias=self.fold_norms, name=ENCODER_PREFIX + conv)
        norm = layers.BatchNormalization(epsilon=NORM_EPSILON, momentum=0.9)
        x = convolution(x) if self.fold_norms else norm(convolution(x))
        if self.weights is not None:
            kernel = self.weights[f"{conv}.weight"].transpose(2, 3, 1, 0)
            gain, offset, mean, variance = (
                self.weights[f"{bn}.{key}"] for key in ("weight", "bias", "running_mean", "running_var")
            )
            if self.fold_norms:
                factor = gain / np.sqrt(variance + NORM_EPSILON)
                convolution.set_weights([kernel * factor, offset - mean * factor])
            else:
                convolution.set_weights([kernel])
                norm.set_weights([gain, offset, mean, variance])
        return x
