"""What the image usually looks like across each landmark (thesis §3.5.3)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from prostseg_utils.shape.profiles import profile_features

MOST_PROFILES_AT_ONCE = 50_000  # bounds the memory on a large cohort


@dataclass(frozen=True)
class AppearanceModel:
    """Per landmark, a mean profile and a matrix W for which the cost is |(profile − mean) W|²."""

    kind: str
    scale: float
    mean: np.ndarray
    whitening: np.ndarray

    def cost(self, grey: np.ndarray) -> np.ndarray:
        """The cost of each of the (landmarks, candidates, samples) grey profiles."""
        whitened = (profile_features(grey, self.kind) - self.mean[:, None]) @ self.whitening
        return np.einsum("...i,...i", whitened, whitened)


def select_similar(profiles: np.ndarray, cluster_size: tuple[int, int]) -> np.ndarray:
    """Which of the (landmarks, scans, samples) profiles are in their landmark's largest DBSCAN cluster.

    ε is the largest that keeps the cluster within `cluster_size`; where one merger jumps over that
    range, the smallest that passes its lower end. With minPoints = 1, the clusters for any ε are the
    runs of `_nearest_first` that no step longer than ε breaks.
    """
    order, steps = _nearest_first(profiles.astype(float))
    count = order.shape[1]

    def reached_at(size: int) -> np.ndarray:
        """The ε² at which a cluster first has this size."""
        if size > count:
            return np.full(len(order), np.inf)
        return sliding_window_view(steps[:, 1:], size - 1, axis=1).max(axis=2, initial=0).min(axis=1)

    fewest, most = (min(size, count) for size in cluster_size)
    limit = np.maximum(np.nextafter(reached_at(most + 1), -np.inf), reached_at(fewest))
    clusters = np.take_along_axis((steps > limit[:, None]).cumsum(axis=1), order.argsort(axis=1), axis=1)
    together = clusters[:, :, None] == clusters[:, None]
    return together[np.arange(len(order)), together.sum(axis=2).argmax(axis=1)]


def _nearest_first(profiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Prim's order, each profile being the nearest to any before it, and the squared lengths of those steps."""
    landmarks, count = np.arange(len(profiles)), profiles.shape[1]
    order, steps = np.zeros((len(profiles), count), int), np.zeros((len(profiles), count))
    nearest, unvisited = np.full(steps.shape, np.inf), np.ones(steps.shape, bool)
    norms = np.vecdot(profiles, profiles)
    for turn in range(1, count):
        last = landmarks, order[:, turn - 1]
        unvisited[last] = False
        distances = norms + norms[last][:, None] - 2 * (profiles @ profiles[last][..., None])[..., 0]
        nearest = np.where(unvisited, np.minimum(nearest, distances), np.inf)
        order[:, turn], steps[:, turn] = nearest.argmin(axis=1), nearest.min(axis=1)
    return order, steps


def fit_appearance(
    grey: Sequence[np.ndarray], kind: str, scale: float, cluster_size: tuple[int, int], shrinkage: float
) -> AppearanceModel:
    """Model the profiles that DBSCAN selects from each training scan's (landmarks, samples).

    Both of the thesis's costs come from one eigendecomposition: Σ b²/λ over the grey profiles' principal
    components, and the derivatives' Mahalanobis distance. So few profiles leave some λ at 0, so each
    is moved towards their mean by `shrinkage`.
    """
    landmarks, means, covariances = np.arange(len(grey[0])), [], []
    for part in np.array_split(landmarks, -(-len(landmarks) * len(grey) // MOST_PROFILES_AT_ONCE)):
        profiles = profile_features(np.stack([scan[part] for scan in grey], axis=1), kind)
        selected = select_similar(profiles, cluster_size)[..., None]
        counts = selected.sum(axis=1, dtype=profiles.dtype)
        means.append((profiles * selected).sum(axis=1) / counts)
        deviations = (profiles - means[-1][:, None]) * selected
        covariances.append(deviations.mT @ deviations / np.maximum(counts - 1, 1)[..., None])
    variances, components = np.linalg.eigh(np.concatenate(covariances))
    variances = (1 - shrinkage) * variances + shrinkage * variances.mean(axis=1, keepdims=True)
    whitening = components / np.sqrt(np.maximum(variances, 1e-12))[:, None]
    return AppearanceModel(kind, scale, np.concatenate(means), whitening)
