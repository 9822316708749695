"""Networks and their training, in plain Keras 3. Arrays are channels-last.

`batches` needs NumPy alone. The other modules import Keras, which takes seconds, so notebooks
import them inside cached steps.
"""

import logging
import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
# TensorFlow leaves oneDNN off on CPUs without VNNI, though it trains faster there too.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
# Operations that run side by side add up their gradients in any order, so a training would not repeat.
os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")
# TensorFlow takes several networks, each traced once, for one that is traced again and again.
logging.getLogger("tensorflow").addFilter(lambda record: "retracing" not in record.getMessage())
