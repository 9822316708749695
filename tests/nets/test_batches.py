import numpy as np
import pytest
from scipy import ndimage

from prostseg_utils.nets import batches


@pytest.mark.parametrize("seed", range(5))
def test_warp_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    planes, centre = rng.random((2, 30, 40), np.float32), rng.uniform(0, 30, 2)
    matrix = batches.random_matrix(rng, 40, 0.3, flip=True)
    offset = centre - matrix @ (np.array([24, 28]) - 1) / 2
    expected = [ndimage.affine_transform(p, matrix, offset, (24, 28), order=1, mode="reflect") for p in planes]
    np.testing.assert_allclose(batches.warp(planes, (24, 28), centre, matrix), expected, atol=1e-5)


def test_labels_move_with_their_slices():
    labels = np.random.default_rng(0).random((6, 16, 16)) > 0.5
    epoch = batches.augmented_slices(labels[..., None].astype(np.float32), labels, 4, 20, 0.2, 0.1, True)
    seen = list(epoch(np.random.default_rng(0)))
    assert [inputs.shape for inputs, _ in seen] == [(4, 16, 16, 1)] * 2
    for inputs, targets in seen:
        np.testing.assert_allclose(inputs, targets)
        assert (targets % 1 > 0).mean() > 0


def test_labels_move_with_their_patches():
    label = np.zeros((20, 60, 60), bool)
    label[2:6, 40:50, 8:20] = True
    epoch = batches.random_patches([label.astype(np.float32)], [label], (8, 16, 16), 3, 5, 1.0, 10, 0.2, 0)
    for inputs, targets in epoch(np.random.default_rng(0)):
        np.testing.assert_allclose(inputs, targets, atol=1e-6)
        assert targets.any(axis=(1, 2, 3, 4)).all()


def test_an_epoch_holds_every_sample():
    samples = np.arange(7)
    seen = np.concatenate([inputs for inputs, _ in batches.shuffled(samples, samples, 3)(np.random.default_rng(0))])
    assert set(seen) == set(samples)


def test_two_slices_from_each_third():
    picks = batches.slices_by_thirds(24, 2, np.random.default_rng(0))
    assert (picks // 8).tolist() == [0, 0, 1, 1, 2, 2]
    assert len(set(picks)) == 6
