"""A quick look at a mask. It is drawn with Pillow, because importing Matplotlib takes longer than segmenting."""

from collections.abc import Iterable, Iterator

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from prostseg_utils.data.volume import Volume, bounding_box

PANEL_PX = 300
OUTLINE = "#E69F00"
# Each cut's array axis, and how far along the gland it lies.
CUTS = {"apex": (0, 0.15), "mid-gland": (0, 0.5), "base": (0, 0.85), "sagittal": (2, 0.5), "coronal": (1, 0.5)}


def preview(image: Volume, mask: Volume, caption: str) -> Image.Image:
    """Three axial slices, a sagittal and a coronal one."""
    sheet = Image.new("RGB", (PANEL_PX * len(CUTS), PANEL_PX + 30))
    draw = ImageDraw.Draw(sheet)
    for number, (name, panel) in enumerate(zip(CUTS, outlined_slices(image, mask, CUTS, PANEL_PX), strict=True)):
        sheet.paste(panel, (number * PANEL_PX, 30))
        draw.text((number * PANEL_PX + 6, 34), name, font_size=14, stroke_width=1, stroke_fill="black")
    draw.text((6, 6), caption, font_size=16)
    return sheet


def outlined_slices(image: Volume, mask: Volume, cuts: Iterable[str], size_px: int) -> Iterator[Image.Image]:
    """Squares around the gland, as a radiologist views them."""
    image, mask = image.as_axial(), mask.as_axial()
    box = bounding_box(mask.voxels) if mask.voxels.any() else tuple(slice(0, n) for n in mask.grid.shape)
    first, last = np.array([(side.start, side.stop - 1) for side in box]).T
    centre = (first + last) / 2
    width_mm = max(100, ((last - first) * mask.grid.spacing_mm).max() + 30)
    for axis, level in (CUTS[name] for name in cuts):
        index = round(first[axis] + level * (last - first)[axis])
        grey, inside = (_window(volume, axis, index, centre, width_mm, size_px) for volume in (image, mask))
        low, high = np.nanpercentile(grey, [0.5, 99.5])
        panel = Image.fromarray(np.nan_to_num(np.interp(grey, (low, high), (0, 255))).astype(np.uint8)).convert("RGB")
        filled = Image.fromarray((inside > 0.5).astype(np.uint8) * 255)
        panel.paste(OUTLINE, mask=ImageChops.subtract(filled.filter(ImageFilter.MaxFilter(3)), filled))
        yield panel


def _window(volume: Volume, axis: int, index: int, centre: np.ndarray, width_mm: float, size_px: int) -> np.ndarray:
    """A square of one slice, with the front or the head at the top. Outside the scan is NaN."""
    middle, half = np.delete(centre, axis) + 0.5, width_mm / 2 / np.delete(volume.grid.spacing_mm, axis)
    extent = (*(middle - half)[::-1], *(middle + half)[::-1])
    picture = Image.fromarray(volume.voxels.take(index, axis).astype(np.float32))
    size = (size_px, size_px)
    square = picture.transform(size, Image.Transform.EXTENT, extent, Image.Resampling.BILINEAR, fillcolor=np.nan)
    return np.asarray(square)[:: -1 if axis else 1]
