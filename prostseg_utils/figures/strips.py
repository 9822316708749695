"""A case's axial slices as tall pictures, of the scan and of each outline, which a page lays on each other."""

from collections.abc import Mapping
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

from prostseg_utils.data.resample import working_voxels
from prostseg_utils.data.volume import Volume, bounding_box

SIZE_PX, PIXEL_MM, MARGIN_MM, FINEST_SLICE_MM = 256, 0.5, 12, 1.5


def case_strips(image: Volume, masks: Mapping[str, Volume], colours: Mapping[str, str]) -> dict[str, Any]:
    """The slices around `masks["label"]`, feet first: a JPEG, and for each mask a clear PNG with its outline."""
    label = masks["label"].as_axial()
    first, last = np.array([[span.start, span.stop - 1] for span in bounding_box(label.voxels)]).T
    slice_mm = max(label.grid.spacing_mm[0], FINEST_SLICE_MM)
    count = round((last - first)[0] * label.grid.spacing_mm[0] / slice_mm) + 1 + 2 * round(MARGIN_MM / slice_mm)
    centre_mm = label.grid.indices_to_frame((first + last) / 2)
    grid = label.grid.working((slice_mm, PIXEL_MM, PIXEL_MM), (count, SIZE_PX, SIZE_PX), centre_mm)
    scan = working_voxels(image, grid).reshape(-1, SIZE_PX)
    low, high = np.percentile(scan[::4, ::4], [0.5, 99])
    grey = Image.fromarray(np.interp(scan, (low, high), (0, 255)).astype(np.uint8))
    outlines = {name: _outline(working_voxels(mask, grid), colours[name]) for name, mask in masks.items()}
    return {"slices": count, "scan": _encoded(grey, "jpeg", quality=70), "outlines": outlines}


def _outline(mask: np.ndarray, colour: str) -> bytes:
    edge = mask & ~ndimage.binary_erosion(mask, ndimage.generate_binary_structure(2, 1)[None])
    picture = Image.fromarray(edge.reshape(-1, SIZE_PX).astype(np.uint8))
    picture.putpalette(bytes.fromhex(f"000000{colour.removeprefix('#')}"))
    return _encoded(picture, "png", transparency=0, bits=1)


def _encoded(picture: Image.Image, kind: str, **options: Any) -> bytes:
    picture.save(file := BytesIO(), kind, **options)
    return file.getvalue()
