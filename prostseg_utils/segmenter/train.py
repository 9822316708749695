"""Training the segmenter's network. This module imports Keras."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from prostseg_utils.data.volume import Volume
from prostseg_utils.nets import precision, saving, training
from prostseg_utils.nets.fine_tuning import FineTuningAdam
from prostseg_utils.nets.stack_unet import stack_unet
from prostseg_utils.segmenter.samples import Distortions, random_stacks
from prostseg_utils.segmenter.views import Views


def train_network(
    scans: Sequence[Volume],
    labels: Sequence[Volume],
    encoder_weights: dict[str, np.ndarray] | None,
    recipe: Mapping[str, Any],
    seed: int,
    watcher: training.Watcher | None = None,
) -> tuple[bytes, training.History]:
    """`scans` are prepared, and `recipe` is the parameters' `segmenter.recipe`. No case is set aside for stopping."""
    precision.begin(seed)
    model = stack_unet(weights=encoder_weights, **recipe["network"])
    views, distortions = Views(**recipe["views"]), Distortions(**recipe["distortions"])
    epoch = random_stacks(scans, labels, views, distortions, **recipe["sampling"])
    optimizer = partial(FineTuningAdam, **recipe["fine_tuning"])
    history = training.fit(model, epoch, **recipe["training"], optimizer=optimizer, seed=seed, watcher=watcher)
    return saving.to_bytes(model), history
