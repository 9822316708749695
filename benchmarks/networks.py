"""Time one network's training. This needs neither SimpleITK nor, but for `cnn2d`, TensorFlow.

    python benchmarks/networks.py NETWORK PROFILE ours|plain [STEPS]

It trains on a GPU if Keras has one. The inputs are synthetic: their content does not change the time.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from measure import own_peak_gb

from prostseg_utils.data.lazy import LazyList
from prostseg_utils.data.volume import Grid, Volume
from prostseg_utils.nets import batches
from prostseg_utils.runner.parameters import load_parameters
from prostseg_utils.runner.storing import load, store

NETWORKS = ("cnn3d", "cnn2d", "patch", "method1", "method2", "segmenter")


def experiment(name: str, profile: str, folder: Path) -> tuple[Callable[[], Any], batches.Epoch, dict[str, Any]]:
    """The network's builder, an epoch as long as on 50 cases and read from disk as in a run, and its recipe."""
    from prostseg_utils.nets import fine_tuning, resnet_unet, stack_unet, unet
    from prostseg_utils.segmenter import samples, views

    def stored(shape: tuple[int, ...], channels: tuple[int, ...], count: int, wrap: Any = np.asarray) -> list[Any]:
        label = sum((axis / n - 0.5) ** 2 for axis, n in zip(np.indices(shape, sparse=True), shape, strict=True)) < 0.04
        noise = np.random.default_rng(0).random((*shape, *channels), np.float32)
        for part, array in enumerate((noise + np.reshape(label, shape + (1,) * len(channels)), label)):
            store(iter([wrap(array)]), folder / f"{part}.npz")
        return [LazyList(load(folder / f"{part}.npz").entries * count) for part in range(2)]

    p: Any = load_parameters(profile)
    if name == "cnn3d":
        p = p.cnn3d
        build = partial(unet.thesis_unet, p.shape, p.filters, p.depth, p.batch_norm)
        return build, batches.shuffled(*stored(p.shape, (1,), 30), p.batch_size), dict(p.training)
    if name == "cnn2d":
        p, shape = p.cnn2d, (p.cnn2d.size_px,) * 2
        epoch = batches.augmented_slices(*stored(shape, (1,), 180), p.batch_size, **dict(p.augmentation))
        return partial(resnet_unet.resnet34_unet, shape, None), epoch, dict(p.training)
    if name == "segmenter":
        p, grid = p.segmenter.recipe, Grid.axial((24, 256, 256), (3.6, 0.8, 0.8))
        design = views.Views(**dict(p.views)), samples.Distortions(**dict(p.distortions))
        epoch = samples.random_stacks(
            *stored(grid.shape, (), 40, partial(Volume, grid=grid)), *design, **dict(p.sampling)
        )
        optimizer = partial(fine_tuning.FineTuningAdam, **dict(p.fine_tuning))
        return (
            partial(stack_unet.stack_unet, weights=None, **dict(p.network)),
            epoch,
            dict(p.training, optimizer=optimizer),
        )
    p = p.patchwise
    if name == "patch":
        scans = stored(tuple(round(mm / s) for mm, s in zip((96, 200, 200), p.spacing_mm, strict=True)), (), 36)
        build = partial(unet.patch_unet, p.patch, p.network.filters, p.network.batch_norm)
        return build, batches.random_patches(*scans, p.patch, **dict(p.network.sampling)), dict(p.network.training)
    shape, slices, p = (p.crop_px,) * 2, 45 * round(96 / p.spacing_mm[0]), p.refiner
    refiner = unet.shapemask_net if name == "method1" else unet.average_pooling_unet
    epoch = batches.augmented_slices(*stored(shape, (3,), slices), p.batch_size, **dict(p.augmentation))
    return partial(refiner, (*shape, 3), getattr(p, f"{name}_filters")), epoch, dict(p.training)


def step_gflop(model: Any, inputs: np.ndarray) -> float:
    """Of the convolutions alone: once forwards, and twice that backwards."""
    import keras

    flop, plain_call = [], keras.Layer.__call__

    def counted(layer: Any, x: Any, *arguments: Any, **options: Any) -> Any:
        y = plain_call(layer, x, *arguments, **options)
        if "Conv" in (kind := type(layer).__name__):
            flop.append(2 * np.prod(layer.kernel.shape) * np.prod((x if "Transpose" in kind else y).shape[:-1]))
        return y

    with mock.patch.object(keras.Layer, "__call__", counted):
        model(inputs)
    return 3 * float(sum(flop)) / 1e9


def main(name: str, profile: str, way: str, steps: str | None = None) -> None:
    if way == "plain":
        for setting in ("TF_NUM_INTEROP_THREADS", "TF_ENABLE_ONEDNN_OPTS"):  # back to TensorFlow's defaults
            del os.environ[setting]
    import keras

    from prostseg_utils.nets import precision, training

    with tempfile.TemporaryDirectory() as folder:
        build, whole_epoch, recipe = experiment(name, profile, Path(folder))
        starts, sizes, waits_s = [], [], []

        def epoch(rng: np.random.Generator) -> Iterator[batches.Batch]:
            """The first epoch is one step, which compiles the network. The second is timed."""
            starts.append(time.perf_counter())
            sizes.clear()
            for batch in islice(whole_epoch(rng), 1 if len(starts) == 1 else steps and int(steps)):
                sizes.append(len(batch[0]))
                yield batch

        precision.begin(0)
        if way == "plain":
            keras.config.set_dtype_policy("float32")
        model, recipe = build(), recipe | {"epochs": 2, "cosine_decay": False}
        if way == "plain":
            optimizer = recipe.get("optimizer", keras.optimizers.Adam)(recipe["learning_rate"])
            model.compile(optimizer, training.LOSSES[recipe["loss"]], metrics=[training.dice, training.accuracy])
            for number in range(2):
                loss = model.fit(epoch(np.random.default_rng([0, number])), verbose=0).history["loss"][-1]
        else:
            prefetched = training._prefetched

            def awaited(source: Iterator[batches.Batch]) -> Iterator[batches.Batch]:
                asked = time.perf_counter()
                for batch in prefetched(source):
                    waits_s.append(time.perf_counter() - asked)
                    yield batch
                    asked = time.perf_counter()

            with mock.patch.object(training, "_prefetched", awaited):
                loss = training.fit(model, epoch, **recipe)[-1]["loss"]
        seconds = time.perf_counter() - starts[-1]
        found = {"seconds": seconds, "steps": len(sizes), "loss": loss, "waiting": sum(waits_s[1:]) / seconds}
        found |= {"peak_gb": own_peak_gb(), "precision": model.dtype_policy.name, "backend": keras.backend.backend()}
        found["step_gflop"] = step_gflop(model, next(whole_epoch(np.random.default_rng(0)))[0])
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
