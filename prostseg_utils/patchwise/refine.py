"""The refiners' view of a volume: axial slices of its centre, with up to three channels (paper §2.2)."""

import numpy as np

from prostseg_utils.patchwise.shape_prior import ShapePrior


def centre_crop(volume: np.ndarray, size_px: int) -> np.ndarray:
    """A view of the central `size_px` × `size_px` of every slice."""
    top, left = ((n - size_px) // 2 for n in volume.shape[1:])
    return volume[:, top : top + size_px, left : left + size_px]


def uncrop(cropped: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    volume = np.zeros(shape, cropped.dtype)
    centre_crop(volume, cropped.shape[1])[:] = cropped
    return volume


def refiner_input(
    probability: np.ndarray, image: np.ndarray, prior: ShapePrior, prior_threshold: float, channels: str
) -> np.ndarray:
    """Stack the `channels` named: P the probability map, S the shape prior, T the T2 image."""
    size_px = prior.heat_maps.shape[1]
    coarse = centre_crop(probability, size_px)
    planes = {"P": coarse, "S": prior.place(coarse > prior_threshold), "T": centre_crop(image, size_px)}
    return np.stack([planes[channel] for channel in channels.split("+")], axis=-1, dtype=np.float32)
