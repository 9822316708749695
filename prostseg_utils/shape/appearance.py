"""What the image usually looks like across each landmark (thesis §3.5.3)."""

from dataclasses import dataclass

import numpy as np

from prostseg_utils.shape.profiles import profile_features


@dataclass(frozen=True)
class AppearanceModel:
    """Per landmark, a mean profile and a matrix W for which the cost is |(profile − mean) W|²."""

    kind: str
    scale: float
    mean: np.ndarray
    whitening: np.ndarray

    def cost(self, grey: np.ndarray) -> np.ndarray:
        """The cost of each of the (landmarks, candidates, samples) grey profiles."""
        deviation = profile_features(grey, self.kind) - self.mean[:, None]
        return ((deviation @ self.whitening) ** 2).sum(axis=-1)


def select_similar(profiles: np.ndarray, cluster_size: tuple[int, int]) -> np.ndarray:
    """Which of the (landmarks, scans, samples) profiles are in their landmark's largest DBSCAN cluster.

    ε is the largest that keeps the cluster within `cluster_size`; where one merger jumps over that
    range, the smallest that passes its lower end. With minPoints = 1, two profiles share a cluster
    exactly when a chain of steps of at most ε joins them, so one table of the longest step on the
    best chain answers every ε for every landmark.
    """
    count = profiles.shape[1]
    gram = profiles.astype(float) @ profiles.mT
    norms = np.einsum("lii->li", gram)
    joined_at = norms[:, :, None] + norms[:, None] - gram - gram.mT
    for via in range(count):
        np.minimum(joined_at, np.maximum(joined_at[:, :, via, None], joined_at[:, None, via]), out=joined_at)
    # reached_at[l, n - 1] is the ε² at which landmark l first has a cluster of n.
    reached_at = np.pad(np.sort(joined_at, axis=2).min(axis=1), ((0, 0), (0, 1)), constant_values=np.inf)
    fewest, most = (min(size, count) for size in cluster_size)
    limit = np.maximum(np.nextafter(reached_at[:, most], -np.inf), reached_at[:, fewest - 1])
    together = joined_at <= limit[:, None, None]
    return together[np.arange(len(profiles)), together.sum(axis=2).argmax(axis=1)]


def fit_appearance(
    grey: np.ndarray, kind: str, scale: float, cluster_size: tuple[int, int], shrinkage: float
) -> AppearanceModel:
    """Model the (landmarks, scans, samples) training profiles that DBSCAN selects.

    Both of the thesis's costs come from one eigendecomposition: Σ b²/λ over the grey profiles' principal
    components, and the derivatives' Mahalanobis distance. So few profiles leave some λ at 0, so each
    is moved towards their mean by `shrinkage`.
    """
    profiles = profile_features(grey, kind)
    selected = select_similar(profiles, cluster_size)[..., None]
    counts = selected.sum(axis=1)
    mean = (profiles * selected).sum(axis=1) / counts
    deviations = (profiles - mean[:, None]) * selected
    variances, components = np.linalg.eigh(deviations.mT @ deviations / np.maximum(counts - 1, 1)[..., None])
    variances = (1 - shrinkage) * variances + shrinkage * variances.mean(axis=1, keepdims=True)
    return AppearanceModel(kind, scale, mean, components / np.sqrt(np.maximum(variances, 1e-12))[:, None])
