"""Every label of a cohort on its scan, in one picture."""

from collections.abc import Mapping

from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from prostseg_utils.data.volume import Volume
from prostseg_utils.figures.preview import outlined_slices

PANEL_PX = 190
CAPTION_PX = 26
GAP_PX = 12
COLUMNS = 5


def contact_sheet(scans: Mapping[str, tuple[Volume, Volume]]) -> Image.Image:
    """An axial slice of each gland, which shows a mirrored label, and a sagittal one, which shows a shifted one."""
    width_px, height_px = 2 * PANEL_PX + GAP_PX, PANEL_PX + CAPTION_PX
    sheet = Image.new("RGB", (min(len(scans), COLUMNS) * width_px, -(-len(scans) // COLUMNS) * height_px))
    font = ImageFont.truetype(findfont("DejaVu Sans"), 14)  # Pillow's own has few accents
    for number, (name, (image, label)) in enumerate(scans.items()):
        tile = Image.new("RGB", (2 * PANEL_PX, height_px))
        for place, panel in enumerate(outlined_slices(image, label, ["mid-gland", "sagittal"], PANEL_PX)):
            tile.paste(panel, (place * PANEL_PX, CAPTION_PX))
        ImageDraw.Draw(tile).text((2, 7), f"{name}, {label.volume_ml:.0f} mL", font=font)
        sheet.paste(tile, (number % COLUMNS * width_px, number // COLUMNS * height_px))
    return sheet
