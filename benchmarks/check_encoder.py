"""Compare our Keras ResNet-34 with timm's own, stage by stage, and record a sample for the tests.

Needs `pip install timm`. Run it as `KERAS_BACKEND=torch python benchmarks/check_encoder.py`.
"""

import json
from pathlib import Path

import keras
import numpy as np
import timm
import torch

from prostseg_utils.data.download import resnet34_weights
from prostseg_utils.nets.resnet_unet import resnet34

STAGES = ("stem_out", "layer1_out", "layer2_out", "layer3_out", "layer4_out")

picture = np.random.default_rng(0).normal(size=(1, 64, 64, 3)).astype(np.float32)
with torch.no_grad():
    reference = timm.create_model("resnet34.tv_in1k", pretrained=True, features_only=True).eval()
    theirs = [stage.permute(0, 2, 3, 1).numpy() for stage in reference(torch.from_numpy(picture).permute(0, 3, 1, 2))]
encoder = resnet34((64, 64), resnet34_weights("imagenet"))
ours = keras.Model(encoder.input, [encoder.get_layer(name).output for name in STAGES]).predict_on_batch(picture)
for name, a, b in zip(STAGES, ours, theirs, strict=True):
    print(f"{name}: largest difference {np.abs(a - b).max():.1e}, largest value {b.max():.1f}")
sample = theirs[-1][0, :, :, :32].astype(float).round(4).tolist()
(Path(__file__).parents[1] / "tests" / "nets" / "timm_resnet34.json").write_text(json.dumps(sample) + "\n")
