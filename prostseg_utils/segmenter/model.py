"""A trained segmenter: two files, run through ONNX Runtime."""

import json
import os
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from prostseg_utils.data.resample import to_scan_grid
from prostseg_utils.data.volume import Volume
from prostseg_utils.errors import InputError
from prostseg_utils.preprocess.masks import clean_up
from prostseg_utils.segmenter.passes import Passes, look, pick_gland, prepare
from prostseg_utils.segmenter.quality import NO_GLAND, Doubts, measure_doubts, scan_flags
from prostseg_utils.segmenter.result import Segmentation
from prostseg_utils.segmenter.views import Views
from prostseg_utils.shape.shape_model import ShapeModel

FORMAT_VERSION = 1
SHIPPED_WEIGHTS = Path(__file__).with_name("weights")
NO_LIMITS = Doubts(np.inf, np.inf, np.inf)


@dataclass(frozen=True)
class Segmenter:
    """Call it on a scan."""

    onnx: bytes
    views: Views
    shapes: ShapeModel
    limits: Doubts = NO_LIMITS

    def __call__(self, image: Volume) -> Segmentation:
        return self.decide(image, self.look(image))

    def look(self, image: Volume) -> Passes:
        return look(prepare(image), self.predict, self.views)

    def decide(self, image: Volume, passes: Passes) -> Segmentation:
        probability = to_scan_grid(passes.mean, image.grid)
        gland = clean_up(pick_gland(probability))
        flags = scan_flags(image, gland)
        if NO_GLAND in flags:
            return Segmentation(gland, probability, flags)
        doubts = measure_doubts(gland, passes, self.shapes)
        return Segmentation(gland, probability, flags + doubts.flags(self.limits), doubts)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """Probabilities for (slices, rows, columns, 1), without the channel axis."""
        session = _session(self.onnx)
        return np.asarray(session.run(None, {session.get_inputs()[0].name: inputs})[0][..., 0])

    def to_files(self) -> dict[str, bytes]:
        settings = {"format_version": FORMAT_VERSION} | {k: v for k, v in asdict(self).items() if k != "onnx"}
        return {"network.onnx": self.onnx, "settings.json": json.dumps(settings, default=np.ndarray.tolist).encode()}

    @classmethod
    def from_folder(cls, folder: Path) -> "Segmenter":
        try:
            settings = json.loads((folder / "settings.json").read_bytes())
            if settings["format_version"] > FORMAT_VERSION:
                raise ValueError("a newer prostseg wrote it")
            shapes: dict[str, Any] = {
                k: np.array(v) if isinstance(v, list) else v for k, v in settings["shapes"].items()
            }
            segmenter = cls(
                (folder / "network.onnx").read_bytes(),
                Views(**settings["views"]),
                ShapeModel(**shapes),
                Doubts(**settings["limits"]),
            )
            _session(segmenter.onnx)
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            raise InputError(f"Cannot load the segmenter in {folder}: {error}") from None
        return segmenter


@lru_cache(maxsize=1)
def _session(onnx: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # This variable is how parallel jobs share the cores.
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0] or 0)
    # Spinning threads would take the cores from the resampling between passes.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(onnx, options, providers=["CPUExecutionProvider"])
