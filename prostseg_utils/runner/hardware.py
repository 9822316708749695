"""What this machine has, found without importing TensorFlow here."""

import os
import platform
import shutil
import subprocess
import sys
from functools import cache
from importlib.metadata import version
from typing import Any

import joblib
import psutil

LIBRARIES = ("prostseg", "tensorflow", "keras", "numpy", "scipy", "SimpleITK", "trimesh", "segmentation-models")
_ASK_TENSORFLOW = """
import tensorflow as tf
for gpu in tf.config.list_physical_devices("GPU"):
    print(tf.config.experimental.get_device_details(gpu).get("device_name", "GPU"))
"""


@cache
def _gpus() -> list[str]:
    """Those that TensorFlow can use. A driver alone is not enough: it also needs its CUDA libraries."""
    if not shutil.which("nvidia-smi"):
        return []
    answer = subprocess.run([sys.executable, "-c", _ASK_TENSORFLOW], capture_output=True, text=True, check=False)
    return answer.stdout.splitlines()


def gpu_name() -> str | None:
    return " + ".join(_gpus()) or None


def gpu_cards() -> list[str]:
    """What `CUDA_VISIBLE_DEVICES` calls each GPU. A scheduler may already have narrowed it."""
    allowed = os.environ.get("CUDA_VISIBLE_DEVICES")
    return allowed.split(",")[: len(_gpus())] if allowed else [str(number) for number in range(len(_gpus()))]


def describe_hardware() -> dict[str, Any]:
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "cores": joblib.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 1e9, 1),
        "gpu": gpu_name(),
    }


def library_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
