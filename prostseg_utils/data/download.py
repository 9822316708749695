"""The two downloads: the official PROMISE12 training set, and ImageNet weights."""

from pathlib import Path

import numpy as np

from prostseg_utils.errors import InputError

PROMISE12_URL = "https://zenodo.org/records/8026660/files/training_data.zip?download=1"
PROMISE12_SHA256 = "150287d0c74cd0105d8b70b43af4a7bf4f1fd3e1748829779177a0ccaf948f45"
IMAGENET_REPOSITORY = "timm/resnet34.tv_in1k"


def fetch_promise12(folder: Path | None = None, url: str = PROMISE12_URL, sha256: str = PROMISE12_SHA256) -> Path:
    """Download and unpack the set once, into the user's cache unless `folder` is given."""
    import pooch

    folder = folder or pooch.os_cache("prostseg")
    pooch.get_logger().setLevel("WARNING")
    try:
        files = pooch.retrieve(
            url, f"sha256:{sha256}", "promise12.zip", folder, pooch.Unzip(extract_dir="promise12"), progressbar=True
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not download PROMISE12 from {url}\n  {error}\n"
            "Try again, or download and unzip it yourself and pass its folder to --data."
        ) from None
    return min(Path(file).parent for file in files if file.endswith(".mhd") and "__MACOSX" not in file)


def resnet34_weights(source: str, section: str = "cnn2d") -> dict[str, np.ndarray] | None:
    """The encoder's weights: "imagenet" downloads them, "none" asks for none, anything else is a file."""
    if source == "none":
        return None
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    try:
        return load_file(hf_hub_download(IMAGENET_REPOSITORY, "model.safetensors") if source == "imagenet" else source)
    except Exception as error:  # the hub and safetensors share no narrower base class
        raise InputError(
            f"Could not load the ResNet-34 weights '{source}': {error}\n"
            f"Connect to the internet, or fetch model.safetensors from huggingface.co/{IMAGENET_REPOSITORY} "
            f"and pass --set {section}.encoder_weights=FILE. To train from random weights, which is another "
            f"and weaker method, pass --set {section}.encoder_weights=none."
        ) from None
