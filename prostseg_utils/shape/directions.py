"""The directions in which rays leave a gland."""

from itertools import product

import numpy as np


def ray_directions(components: tuple[int, ...]) -> np.ndarray:
    """Every distinct unit vector whose components are 0 or ± one of `components`."""
    vectors = np.array([v for v in product([0, *components, *(-c for c in components)], repeat=3) if any(v)])
    distinct = np.unique(vectors // np.gcd.reduce(vectors, axis=1)[:, None], axis=0)
    return distinct / np.linalg.norm(distinct, axis=1, keepdims=True)
