import numpy as np

from prostseg_utils.data.phantoms import make_phantom
from prostseg_utils.metrics.scores import dice


def test_seeded(phantoms):
    assert np.array_equal(make_phantom(0, 3)[0].voxels, phantoms["Phantom03"][0].voxels)
    assert make_phantom(1, 3)[1].volume_ml != phantoms["Phantom03"][1].volume_ml


def test_varied_and_plausible(phantoms):
    labels = [label for _, label in phantoms.values()]
    volumes_ml = [label.volume_ml for label in labels]
    assert 12 < min(volumes_ml) < max(volumes_ml) / 2 < 45
    assert np.ptp([label.grid.spacing_mm[0] for label in labels]) > 0.5
    assert np.ptp([label.grid.axes[1, 0] for label in labels]) > 0.2


def test_no_band_of_grey_levels_finds_the_gland(phantoms):
    image, label = phantoms["Phantom00"]
    levels = np.percentile(image.voxels, range(0, 101, 10))
    bands = ((low < image.voxels) & (image.voxels < high) for low in levels for high in levels)
    assert max(dice(band, label.voxels) for band in bands) < 0.2
