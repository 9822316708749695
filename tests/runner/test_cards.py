"""The path for GPUs, with TensorFlow's virtual CPU devices in place of the cards."""

import os

import numpy as np
import psutil
import pytest

from prostseg_utils.runner import cache, hardware
from prostseg_utils.runner.cache import Cache


@pytest.mark.parametrize(("allowed", "cards"), [("", ["0", "1"]), ("5,GPU-8f2a", ["5", "GPU-8f2a"])])
def test_the_cards_are_those_that_a_scheduler_allows(monkeypatch, allowed, cards):
    monkeypatch.setattr(hardware, "_gpus", lambda: ["Tesla T4"] * 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", allowed)
    assert (hardware.gpu_cards(), hardware.gpu_name()) == (cards, "Tesla T4 + Tesla T4")


def test_two_cards_share_the_trainings_and_other_steps_keep_off_them(tmp_path, monkeypatch):
    def train(seed):
        from prostseg_utils.nets import precision, training, unet  # noqa: I001 (it sets up TensorFlow)

        import keras
        import tensorflow as tf

        (cpu,) = tf.config.list_physical_devices("CPU")
        if not tf.config.get_logical_device_configuration(cpu):
            tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
        inputs = np.random.default_rng(0).normal(size=(2, 8, 8, 1))
        precision.begin(seed % 2)
        with keras.device(f"cpu:{os.environ['CUDA_VISIBLE_DEVICES']}"):
            model = unet.average_pooling_unet((8, 8, 1), (4,))
            training.fit(model, lambda _: [(inputs, np.float32(inputs > 0))], loss="dice", learning_rate=0.1, epochs=3)
        return model.weights[0].value.device[-5:], os.getpid(), model.get_weights()[0]

    def plain():
        return os.getpid()

    monkeypatch.setattr(cache, "gpu_cards", lambda: ["0", "1"])
    devices, pids, weights = zip(*Cache(tmp_path).map(train, {"a": 0, "b": 2, "c": 1}).values(), strict=True)
    assert devices[:2] == ("CPU:0", "CPU:1")
    assert len(set(pids)) == 2 and not any(map(psutil.pid_exists, pids))
    assert np.array_equal(weights[0], weights[1]) and not np.allclose(weights[0], weights[2])
    assert Cache(tmp_path).call(plain) == os.getpid()
