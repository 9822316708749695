"""Which floating-point format pays on this machine."""

import re
from pathlib import Path

import keras


def fastest_policy() -> str:
    """16-bit arithmetic on a GPU, and on a CPU that has units for it."""
    if keras.backend.backend() != "tensorflow":
        return "float32"
    import tensorflow as tf

    if tf.config.list_physical_devices("GPU"):
        return "mixed_float16"  # on an old card it is no faster, but it still halves the memory
    cpu = Path("/proc/cpuinfo")
    return "mixed_bfloat16" if cpu.exists() and re.search("avx512_bf16|amx_bf16", cpu.read_text()) else "float32"


def begin(seed: int) -> None:
    """Call before building a network: seeds its weights and picks its precision."""
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
    keras.config.set_dtype_policy(fastest_policy())
