"""Which floating-point format pays on this machine."""

import re
from pathlib import Path

import keras


def fastest_policy() -> str:
    """16-bit arithmetic where the hardware has units for it, and float32 elsewhere."""
    if keras.backend.backend() != "tensorflow":
        return "float32"
    import tensorflow as tf

    if gpus := tf.config.list_physical_devices("GPU"):
        capability = tf.config.experimental.get_device_details(gpus[0]).get("compute_capability", (0, 0))
        return "mixed_float16" if capability >= (7, 0) else "float32"
    cpu = Path("/proc/cpuinfo")
    return "mixed_bfloat16" if cpu.exists() and re.search("avx512_bf16|amx_bf16", cpu.read_text()) else "float32"


def begin(seed: int) -> None:
    """Call before building a network: seeds its weights and picks its precision."""
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
    keras.config.set_dtype_policy(fastest_policy())
