"""Training batches and their augmentation. Each maker returns a function that yields one epoch."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from prostseg_utils.data.lazy import Deferred, LazyList

Batch = tuple[np.ndarray, np.ndarray]
Samples = Sequence[np.ndarray] | np.ndarray
Epoch = Callable[[np.random.Generator], Iterator[Batch]]


def warp(planes: np.ndarray, shape: Sequence[int], centre: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Sample every plane of (planes, rows, columns) at `centre + matrix @ offset`, mirrored at the edges.

    The planes share one set of bilinear weights, which is what makes this faster than SciPy.
    """
    offsets = np.indices(shape).reshape(2, -1) - (np.array(shape)[:, None] - 1) / 2
    size = np.array(planes.shape[1:])[:, None]
    points = (centre[:, None] + matrix @ offsets + 0.5) % (2 * size)
    points = np.clip(np.minimum(points, 2 * size - points) - 0.5, 0, size - 1)
    corner = np.minimum(points.astype(int), size - 2)
    down, right = (points - corner).astype(np.float32)
    width = planes.shape[2]
    flat, first = planes.reshape(len(planes), -1), corner[0] * width + corner[1]
    top, bottom = (flat.take(i, 1) * (1 - right) + flat.take(i + 1, 1) * right for i in (first, first + width))
    return (top * (1 - down) + bottom * down).reshape(len(planes), *shape)


def random_matrix(rng: np.random.Generator, rotation_deg: float, zoom: float, flip: bool) -> np.ndarray:
    angle = np.radians(rng.uniform(-rotation_deg, rotation_deg))
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    mirror = np.diag([1, rng.choice([-1, 1]) if flip else 1])
    return rotation @ mirror * (1 + zoom) ** rng.uniform(-1, 1)


def in_order(inputs: Samples, labels: Samples, batch_size: int) -> Sequence[Batch]:
    """Unaugmented batches, for validation."""
    everyone = range(len(inputs))
    return LazyList([Deferred(_batch, (inputs, labels, everyone[i : i + batch_size])) for i in everyone[::batch_size]])


def shuffled(inputs: Samples, labels: Samples, batch_size: int) -> Epoch:
    """Every sample once an epoch, as it is."""

    def epoch(rng: np.random.Generator) -> Iterator[Batch]:
        for picks in _deal(rng, len(inputs), batch_size):
            yield _batch(inputs, labels, picks.tolist())

    return epoch


def augmented_slices(
    inputs: Samples,
    labels: Samples,
    batch_size: int,
    rotation_deg: float,
    shift_fraction: float,
    zoom: float,
    flip: bool,
) -> Epoch:
    """Every slice once an epoch, moved at random together with its label."""
    shape = np.array(labels[0].shape)

    def move(planes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        centre = (shape - 1) / 2 + rng.uniform(-shift_fraction, shift_fraction, 2) * shape
        return warp(planes, shape.tolist(), centre, random_matrix(rng, rotation_deg, zoom, flip))

    def epoch(rng: np.random.Generator) -> Iterator[Batch]:
        for batch in shuffled(inputs, labels, batch_size)(rng):
            planes = np.moveaxis(np.concatenate(batch, axis=-1), -1, 1)
            moved = np.moveaxis(np.stack([move(sample, rng) for sample in planes]), 1, -1)
            yield moved[..., :-1], moved[..., -1:]

    return epoch


def random_patches(
    images: Sequence[np.ndarray],
    labels: Sequence[np.ndarray],
    patch_shape: tuple[int, ...],
    batch_size: int,
    steps: int,
    gland_fraction: float,
    rotation_deg: float,
    zoom: float,
    contrast: float,
) -> Epoch:
    """`steps` batches of 3D patches from z-scored volumes; `gland_fraction` of them hold gland."""
    half = np.array(patch_shape) / 2

    def cut(rng: np.random.Generator) -> np.ndarray:
        case = int(rng.integers(len(images)))
        image, label = images[case], labels[case]
        shape = np.array(image.shape)
        if rng.random() < gland_fraction and label.any():
            voxel = np.unravel_index(rng.choice(np.flatnonzero(label)), label.shape)
            centre = voxel + rng.uniform(-0.5, 0.5, 3) * half
        else:
            centre = rng.uniform(half, shape - half)
        first = int(np.clip(round(centre[0] - half[0]), 0, shape[0] - patch_shape[0]))
        slab = slice(first, first + patch_shape[0])
        matrix = random_matrix(rng, rotation_deg, zoom, flip=True)
        image, label = (warp(v[slab], patch_shape[1:], centre[1:], matrix) for v in (image, label))
        return np.stack([_vary_contrast(image, rng, contrast), label], axis=-1)

    def epoch(rng: np.random.Generator) -> Iterator[Batch]:
        for _ in range(steps):
            batch = np.stack([cut(rng) for _ in range(batch_size)])
            yield batch[..., :1], batch[..., 1:]

    return epoch


def _batch(inputs: Samples, labels: Samples, picks: Sequence[int]) -> Batch:
    """Labels get their channel axis here."""
    return np.stack([inputs[i] for i in picks]), np.stack([labels[i] for i in picks], dtype=np.float32)[..., None]


def _vary_contrast(patch: np.ndarray, rng: np.random.Generator, strength: float) -> np.ndarray:
    # Coils brighten one side, so the gain changes smoothly across the patch. Air is near -1.
    rows, columns = (np.linspace(-1, 1, n) for n in patch.shape[1:])
    level, down, across = rng.uniform(-strength, strength, 3)
    gain = np.exp(level + down * rows[:, None] + across / 2 * columns)
    return ((patch + 1) * gain - 1 + rng.uniform(-strength, strength)).astype(np.float32)


def _deal(rng: np.random.Generator, count: int, batch_size: int) -> np.ndarray:
    # The last batch is topped up from the first: a new batch size would compile the step again.
    return np.resize(rng.permutation(count), (-(-count // batch_size), batch_size))


def slices_by_thirds(slice_count: int, per_third: int, rng: np.random.Generator) -> np.ndarray:
    """The thesis's sampling: random slices from the lower, middle and upper third of a stack (§3.6.1)."""
    thirds = np.array_split(np.arange(slice_count), 3)
    return np.concatenate([np.sort(rng.choice(t, min(per_third, len(t)), replace=False)) for t in thirds])
