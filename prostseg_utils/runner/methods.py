"""Choosing what segments a new scan: the segmenter, or one of a run's replicated methods."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from uuid import uuid4

from prostseg_utils.data.volume import Volume
from prostseg_utils.errors import InputError
from prostseg_utils.runner.notebooks import METHODS, upstream
from prostseg_utils.runner.record import read_record
from prostseg_utils.segmenter.model import SHIPPED_WEIGHTS, Segmenter
from prostseg_utils.segmenter.result import Segmentation

Method = Callable[[Volume], Segmentation]


def sendable_method(model: Path | None, method: str) -> Method:
    """`load_method`, as a small object that each worker loads for itself, once."""
    # A Dask worker outlives the command, and the model may have been trained again by the next.
    choice = model and model.absolute(), method, uuid4().hex
    _loaded(*choice)  # a bad choice is refused before any scan is read
    return partial(_apply, *choice)


def _apply(model: Path | None, method: str, command: str, image: Volume) -> Segmentation:
    return _loaded(model, method, command)(image)


@lru_cache(maxsize=1)
def _loaded(model: Path | None, method: str, _command: str) -> Method:
    return load_method(model, method)


def load_method(model: Path | None, method: str) -> Method:
    """`model` is a run's folder, or None for the shipped segmenter."""
    if method not in METHODS:
        raise InputError(f"No method '{method}'. There are: {', '.join(METHODS)}.")
    if model is None:
        if method != "segmenter":
            raise InputError(f"No weights are shipped for {method}. Give --model, the folder of a run that trained it.")
        return Segmenter.from_folder(SHIPPED_WEIGHTS)
    record = read_record(model)
    if not record:
        raise InputError(f"{model} is not a run's folder: it has no run.json. Give one like outputs/promise12-cpu.")
    entries, notebook = record["notebooks"], METHODS[method]
    if "wrote" not in entries.get(notebook, {}):
        raise InputError(f"{model} has no trained {method}. Run notebook {notebook} with --out {model} first.")
    if method == "segmenter":
        apply: Method = Segmenter.from_folder(model / "models" / "segmenter")
    else:
        from prostseg_utils.runner.replicated import replicated_method

        if entries[notebook]["read"] != {name: entries[name].get("wrote") for name in upstream(notebook)}:
            raise InputError(f"The parts of {method} in {model} are from different runs. Run its notebooks again.")
        # Each notebook's own record holds the parameters that its files were made with.
        used = {
            key: value for name in (*upstream(notebook), notebook) for key, value in entries[name]["inputs"].items()
        }
        apply = replicated_method(model / "models", used, method)

    def flagged_as_synthetic(image: Volume) -> Segmentation:
        result = apply(image)
        return replace(result, flags=[*result.flags, "model trained on synthetic phantoms"])

    return flagged_as_synthetic if record["synthetic"] else apply
