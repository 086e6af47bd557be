"""Leading eigenvectors by subspace iteration."""

from collections.abc import Callable

import numpy as np

_ITERATION_COUNT = 3
_RANK_TOLERANCE = 1e-6  # Relative squared eigenvalue below which a direction is zeroed


def compute_eigenvectors(
    matmul: Callable[[np.ndarray], np.ndarray], size: int, component_count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return eigenvectors, and eigenvalue magnitudes relative to the largest, in ascending order.

    `matmul` multiplies by a symmetric matrix of shape (`size`, `size`).
    """
    basis = np.random.default_rng(seed).standard_normal((size, component_count), np.float32)
    for _ in range(_ITERATION_COUNT):
        product = matmul(basis)
        squared_values, rotation = np.linalg.eigh((product.T @ product).astype(np.float64))
        is_significant = squared_values > _RANK_TOLERANCE * squared_values[-1]
        eigenvalues = np.sqrt(np.where(is_significant, squared_values, 1))
        basis = product @ (rotation * is_significant / eigenvalues).astype(np.float32)
    return basis, (eigenvalues / eigenvalues[-1]).astype(np.float32)
