"""Adam for a pretrained network that has no batch normalisation."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from prostseg_utils.nets.resnet import ENCODER_PREFIX


class FineTuningAdam(keras.optimizers.Adam):
    """The encoder learns at `encoder_rate` times the learning rate.

    After a ReLU every input is positive, so plain Adam moves all of a filter's weights one way, and its
    output jumps. Batch normalisation would cancel that. Here, centring each filter's gradient does.
    """

    def __init__(self, learning_rate: float, encoder_rate: float, centre_gradients: bool) -> None:
        super().__init__(learning_rate, beta_2=0.99, global_clipnorm=1.0)
        self.encoder_rate, self.centre_gradients = encoder_rate, centre_gradients

    def build(self, variables: Sequence[keras.Variable]) -> None:
        super().build(variables)
        self.paths = [variable.path for variable in variables]

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        path = self.paths[self._get_variable_index(variable)]
        # The first convolution sees signed inputs, and the last has to be free to shift the output.
        hidden = len(variable.shape) == 4 and variable.shape[2] > 3 and variable.shape[3] > 1
        if self.centre_gradients and hidden and "transpose" not in path:
            gradient -= ops.mean(gradient, axis=(0, 1, 2), keepdims=True)
        super().update_step(gradient, variable, learning_rate * (self.encoder_rate if ENCODER_PREFIX in path else 1))
