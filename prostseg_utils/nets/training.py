"""The one training loop, and prediction."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Protocol

import keras
import numpy as np
from keras import ops

from prostseg_utils.nets.batches import Batch, Epoch
from prostseg_utils.nets.precision import fastest_policy
from prostseg_utils.nets.slicewise import slicewise

History = list[dict[str, float]]


class Watcher(Protocol):
    """Hears of each epoch, and may keep the loop's state so that a stopped training resumes."""

    def restore(self, precision: str) -> dict[str, Any] | None: ...
    def epoch_done(self, state: dict[str, Any], epochs: int) -> None: ...


def dice(labels: Any, probabilities: Any) -> Any:
    """Soft Dice over the whole batch."""
    return (2 * ops.sum(labels * probabilities) + 1) / (ops.sum(labels) + ops.sum(probabilities) + 1)


def dice_loss(labels: Any, probabilities: Any) -> Any:
    return 1 - dice(labels, probabilities)


def cross_entropy(labels: Any, probabilities: Any) -> Any:
    return ops.mean(keras.losses.binary_crossentropy(labels, probabilities))


def weighted_cross_entropy(labels: Any, probabilities: Any, gland_weight: float) -> Any:
    """A voxel of gland counts `gland_weight` times as much as one of background (thesis §3.4.4)."""
    weights = 1 + (gland_weight - 1) * labels[..., 0]
    return ops.mean(weights * keras.losses.binary_crossentropy(labels, probabilities))


def accuracy(labels: Any, probabilities: Any) -> Any:
    return ops.mean(ops.cast((labels > 0.5) == (probabilities > 0.5), "float32"))


LOSSES: dict[str, Callable[..., Any]] = {
    "dice": dice_loss,
    "cross_entropy": cross_entropy,
    "weighted_cross_entropy": weighted_cross_entropy,
    "dice_and_cross_entropy": lambda labels, p: dice_loss(labels, p) + cross_entropy(labels, p),
}


def fit(
    model: keras.Model,
    training: Epoch,
    validation: Sequence[Batch] = (),
    *,
    loss: str,
    learning_rate: float,
    epochs: int,
    cosine_decay: bool = False,
    patience: int | None = None,
    min_delta: float = 0.0,
    optimizer: Callable[[float], keras.Optimizer] = keras.optimizers.Adam,
    seed: int = 0,
    watcher: Watcher | None = None,
    **loss_settings: float,
) -> History:
    """Train, and return one row per epoch.

    With validation batches, the model ends with the weights of its lowest validation loss, and
    stops after `patience` epochs that fail to improve on it by `min_delta`. Without, it ends
    with its last weights.
    """
    if keras.backend.backend() == "tensorflow" and model.dtype_policy.name == fastest_policy() == "float32":
        model = slicewise(model)  # this is a CPU without bfloat16
    model.compile(optimizer(learning_rate), partial(LOSSES[loss], **loss_settings), metrics=[dice, accuracy])
    model.optimizer.build(model.trainable_variables)
    variables = [*model.variables, *model.optimizer.variables]
    history: History = []
    best_weights, precision = None, model.dtype_policy.name
    if watcher and (state := watcher.restore(precision)):
        history, best_weights = state["history"], state["best_weights"]
        for variable, value in zip(variables, state["variables"], strict=True):
            variable.assign(value)
    while len(history) < epochs and not _stalled(history, patience, min_delta):
        if cosine_decay:
            model.optimizer.learning_rate = learning_rate * _warm_cosine(len(history), epochs)
        rng = np.random.default_rng([seed, len(history)])
        row = _mean_logs(model, model.train_on_batch, training(rng))
        if not np.isfinite(row["loss"]):
            raise FloatingPointError(f"The loss is not finite in epoch {len(history) + 1}. Lower the learning rate.")
        if validation:
            row |= {f"val_{k}": v for k, v in _mean_logs(model, model.test_on_batch, validation).items()}
            if row["val_loss"] < min((past["val_loss"] for past in history), default=np.inf):
                best_weights = model.get_weights()
        history.append(row)
        if watcher:
            values = (variable.numpy() for variable in variables)  # copied only if the watcher keeps them
            state = {"precision": precision, "history": history, "best_weights": best_weights, "variables": values}
            last_epoch = len(history) if _stalled(history, patience, min_delta) else epochs
            watcher.epoch_done(state, last_epoch)
    if best_weights is not None:
        model.set_weights(best_weights)
    return history


def predict(model: keras.Model, inputs: np.ndarray, batch_size: int) -> np.ndarray:
    """Probabilities for a stack of inputs, without the channel axis."""
    batches = (inputs[i : i + batch_size] for i in range(0, len(inputs), batch_size))
    return np.concatenate([model.predict_on_batch(batch)[..., 0] for batch in batches])


def _warm_cosine(epoch: int, epochs: int) -> float:
    return float(min(1, (epoch + 1) / (1 + epochs / 15)) * (1 + np.cos(np.pi * epoch / epochs)) / 2)


def _stalled(history: History, patience: int | None, min_delta: float) -> bool:
    best, waited = np.inf, 0
    for loss in (row["val_loss"] for row in history if "val_loss" in row):
        best, waited = (loss, 0) if loss < best - min_delta else (best, waited + 1)
    return patience is not None and waited >= patience


def _mean_logs(model: keras.Model, step: Any, batches: Iterable[Batch]) -> dict[str, float]:
    logs, sizes = [], []
    for inputs, labels in _prefetched(iter(batches)):
        model.reset_metrics()  # before Keras 3.15.1, a step reports the mean of all steps so far
        logs.append(step(inputs, labels, return_dict=True))
        sizes.append(len(inputs))
    return {name: float(np.average([log[name] for log in logs], weights=sizes)) for name in logs[0]}


def _prefetched(batches: Iterator[Batch]) -> Iterator[Batch]:
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(next, batches, None)
        while (batch := pending.result()) is not None:
            pending = pool.submit(next, batches, None)
            yield batch
