"""Reading a label as the whole gland, on its image's grid."""

import re
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from prostseg_utils.data.dataset_json import label_names
from prostseg_utils.data.files import read_image, split_channels
from prostseg_utils.data.organs import other_organs
from prostseg_utils.data.volume import Grid, Volume
from prostseg_utils.errors import InputError

MOST_VALUES = 32
SAME_SIZE_SLACK_VOXELS = 0.75
# Half a voxel off, a cropped label would fit two places equally well.
CROPPED_SLACK_VOXELS = 0.4


def read_mask(path: Path, on: Grid | None = None) -> Volume:
    """Every zone is gland, but not what the file names as another organ. With `on`, give it that grid."""
    image = read_image(path)
    layers, named = split_channels(image, path), _slicer_segments(image)
    if len(layers) > 1 and not named:
        raise InputError(f"{path} holds {len(layers)} volumes, and is not from 3D Slicer. Save the gland as one.")
    named = named or {(0, value): name for value, name in label_names(path.parent).items()}
    gland, others = np.zeros(layers[0].grid.shape, bool), other_organs(named, path)
    for number, layer in enumerate(layers):
        values = _whole_values(layer.voxels, path)
        gland |= (values > 0) & ~np.isin(values, [value for at, value in others if at == number])
    mask = layers[0].with_voxels(gland)
    return mask if on is None else placed(mask, on, path)


def placed(mask: Volume, on: Grid, path: Path) -> Volume:
    """The mask on another grid of the same voxels, which it may be cropped from, or stored in another order.

    Published labels often have an origin half a voxel off. Resampling those can move them by a slice,
    so voxels are only reordered and shifted whole.
    """
    axial, target = mask.as_axial(), Volume(np.zeros(on.shape, bool), on)
    canvas = target.as_axial()  # a view of the target's voxels
    corners = axial.grid.corners
    shifts = canvas.grid.to_indices(axial.grid.to_patient_mm(corners)) - corners
    same_size = axial.grid.shape == canvas.grid.shape
    shift = np.zeros(3, int) if same_size else shifts.mean(axis=0).round().astype(int)
    first, last = np.maximum(shift, 0), np.minimum(shift + axial.grid.shape, canvas.grid.shape)
    if np.abs(shifts - shift).max() <= (SAME_SIZE_SLACK_VOXELS if same_size else CROPPED_SLACK_VOXELS):
        if (last > first).all():
            canvas.voxels[tuple(map(slice, first, last))] = axial.voxels[tuple(map(slice, first - shift, last - shift))]
        if np.count_nonzero(target.voxels) == np.count_nonzero(mask.voxels):
            return target
    raise InputError(
        f"{path} does not lie on its image's grid: it has {mask.grid} centred at "
        f"{mask.grid.centre_mm.round(1)} mm, the image {on} centred at {on.centre_mm.round(1)} mm"
        f"{'' if np.allclose(mask.grid.frame, on.frame, atol=1e-3) else ', with another tilt'}. "
        "Check that it is this scan's label, and export it with the image as its reference."
    )


def _whole_values(voxels: np.ndarray, path: Path) -> np.ndarray:
    values = np.unique(voxels[voxels != 0])
    if len(values) == 1 and not voxels.all():  # 1 or 255, but also 1/255, or 255 in a signed byte
        return voxels if values[0] >= 1 and values[0] % 1 == 0 else voxels != 0
    if np.abs(values - values.round()).max(initial=0) > 0.01:
        raise InputError(f"{path} holds fractions, so it is not a mask. Threshold it first.")
    if len(np.unique(values.round())) > MOST_VALUES:
        raise InputError(
            f"{path} holds {len(values)} different values, so it is not a mask. "
            "Are image and label swapped? If it was interpolated, threshold it first."
        )
    return voxels.round()


def _slicer_segments(image: sitk.Image) -> dict[tuple[int, int], str]:
    """Each segment's name, by its layer and value. Older files give every segment a layer of its own."""
    fields = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys() if key.startswith("Segment")}
    numbers = [int(match[1]) for key in fields if (match := re.fullmatch(r"Segment(\d+)_ID", key))]
    return {
        (int(fields.get(f"Segment{n}_Layer", n)), int(fields.get(f"Segment{n}_LabelValue", 1))): fields.get(
            f"Segment{n}_Name", ""
        )
        for n in numbers
    }
