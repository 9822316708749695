"""How well a mask hangs together from slice to slice, without reference to a label."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from prostseg_utils.data.volume import Volume, bounding_box

_WITHIN_SLICES = np.pad(ndimage.generate_binary_structure(2, 1)[None], [(1, 1), (0, 0), (0, 0)])


@dataclass(frozen=True)
class Coherence:
    """One solid piece scores 0 on all three.

    `stray_pieces` counts the 3D components after the first, `holes` the enclosed regions of every axial slice,
    and `gaps` the empty slices between the mask's first and last.
    """

    stray_pieces: int
    holes: int
    gaps: int


def coherence(mask: Volume) -> Coherence:
    """An empty mask has one piece too few, and counts as one with a piece too many."""
    voxels = mask.as_axial().voxels
    if not voxels.any():
        return Coherence(1, 0, 0)
    voxels = voxels[bounding_box(voxels)]
    # With a border, each slice's outside is one region, and every other empty region is a hole.
    empty_regions = ndimage.label(~np.pad(voxels, [(0, 0), (1, 1), (1, 1)]), _WITHIN_SLICES)[1]
    return Coherence(ndimage.label(voxels)[1] - 1, empty_regions - len(voxels), int((~voxels.any(axis=(1, 2))).sum()))
