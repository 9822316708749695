import copy

import keras
import numpy as np
import pytest

from prostseg_utils.nets import batches, training, unet

INPUTS = np.random.default_rng(0).normal(size=(8, 8, 8, 1)).astype(np.float32)
LABELS = INPUTS[..., 0] > 0
EPOCH = batches.shuffled(INPUTS, LABELS, 4)


def small_network(policy="float32"):
    keras.utils.set_random_seed(0)
    keras.config.set_dtype_policy(policy)
    model = unet.average_pooling_unet((8, 8, 1), (8,))
    keras.config.set_dtype_policy("float32")
    return model


def test_losses_by_hand():
    labels, probabilities = np.float32([[1], [1], [0], [0]]), np.float32([[0.5]] * 4)
    assert float(training.dice_loss(labels, probabilities)) == pytest.approx(1 - 3 / 5)
    assert float(training.cross_entropy(labels, probabilities)) == pytest.approx(np.log(2))


def test_it_learns():
    model = small_network()
    history = training.fit(model, EPOCH, loss="dice_and_cross_entropy", learning_rate=2e-2, epochs=60)
    assert len(history) == 60
    assert ((training.predict(model, INPUTS, 3) > 0.5) == LABELS).mean() > 0.95


def test_stops_by_min_delta_yet_keeps_the_best_weights():
    model = small_network()
    noisy = batches.in_order(INPUTS, LABELS ^ (np.random.default_rng(1).random(LABELS.shape) < 0.1), 8)
    recipe = {"loss": "cross_entropy", "learning_rate": 2e-2, "epochs": 99, "patience": 25, "min_delta": 100}
    losses = [row["val_loss"] for row in training.fit(model, EPOCH, noisy, **recipe)]
    assert len(losses) == 26
    assert min(losses) < min(losses[0], losses[-1])
    model.reset_metrics()
    assert model.test_on_batch(*noisy[0], return_dict=True)["loss"] == pytest.approx(min(losses))


@pytest.mark.parametrize("policy", ["float32", "mixed_float16"])
def test_a_resumed_training_ends_where_an_unbroken_one_does(policy):
    class StopsOnce:
        state = None

        def restore(self, precision):
            return self.state

        def epoch_done(self, state, epochs):
            if len(state["history"]) == 3:
                self.state = copy.deepcopy(state | {"variables": list(state["variables"])})
                raise KeyboardInterrupt

    recipe = {"loss": "dice", "learning_rate": 1e-2, "epochs": 6, "cosine_decay": True}
    unbroken, resumed, watcher = small_network(policy), small_network(policy), StopsOnce()
    expected = training.fit(unbroken, EPOCH, **recipe)
    with pytest.raises(KeyboardInterrupt):
        training.fit(small_network(policy), EPOCH, **recipe, watcher=watcher)
    assert training.fit(resumed, EPOCH, **recipe, watcher=watcher) == [pytest.approx(row) for row in expected]
    for ours, theirs in zip(resumed.get_weights(), unbroken.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_the_validation_loss_is_that_of_the_validation_samples_alone():
    model = small_network()
    history = training.fit(
        model, EPOCH, batches.in_order(INPUTS, ~LABELS, 3), loss="cross_entropy", learning_rate=0.1, epochs=1
    )
    probabilities = training.predict(model, INPUTS, 8)
    assert history[0]["val_loss"] == pytest.approx(
        -np.log(np.where(LABELS, 1 - probabilities, probabilities)).mean(), rel=1e-4
    )


def test_class_weights_are_keras_sample_weights():
    model, labels = small_network(), np.float32(LABELS)[..., None]
    loss = keras.losses.BinaryCrossentropy()(labels, model.predict_on_batch(INPUTS), np.where(LABELS, 9.0, 1.0))
    epoch = batches.shuffled(INPUTS, LABELS, len(INPUTS))
    (row,) = training.fit(model, epoch, loss="weighted_cross_entropy", gland_weight=9, learning_rate=1e-3, epochs=1)
    assert row["loss"] == pytest.approx(float(loss), rel=1e-5)
