import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from prostseg_utils.data.volume import Grid, Volume
from prostseg_utils.metrics.coherence import Coherence, coherence

GRID = Grid.axial((12, 20, 20), (3, 1, 1))


def test_each_flaw_is_counted():
    voxels = np.zeros(GRID.shape, bool)
    assert coherence(Volume(voxels, GRID)) == Coherence(1, 0, 0)
    voxels[1:5, 4:12, 4:12] = True
    assert coherence(Volume(voxels, GRID)) == Coherence(0, 0, 0)
    voxels[1:5, 6, 6] = False  # a tunnel, which is a hole in each of four slices
    voxels[2, 8, 4:6] = False  # a notch, which is none
    voxels[7, 0, 0] = voxels[8, 19, 19] = True
    assert coherence(Volume(voxels, GRID)) == Coherence(2, 4, 2)
    turned = Grid((20, 20, 12), GRID.spacing_mm[::-1], GRID.origin_mm, GRID.axes[:, ::-1])
    assert coherence(Volume(voxels.T, turned)) == Coherence(2, 4, 2)


@pytest.mark.parametrize("seed", range(4))
def test_random_masks_agree_with_filling_each_slice_and_with_itk(seed):
    voxels = np.random.default_rng(seed).random(GRID.shape) < 0.6
    found = coherence(Volume(voxels, GRID))
    assert found.holes == sum(ndimage.label(ndimage.binary_fill_holes(s) & ~s)[1] for s in voxels) > 0
    pieces = sitk.GetArrayFromImage(sitk.ConnectedComponent(sitk.GetImageFromArray(voxels.astype(np.uint8)))).max()
    assert found.stray_pieces == pieces - 1
