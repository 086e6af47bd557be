"""L2 norms of dense and sparse rows."""

import numpy as np

from textweave.linalg.csr import CsrMatrix

_EPSILON = 1e-20  # Added to squared norms, so that a zero row normalizes to zero


def compute_l2_norms(vectors: np.ndarray) -> np.ndarray:
    """Return the norm of each row, with shape (rows, 1). Never zero."""
    return np.asarray(
        np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + np.float32(_EPSILON))[:, None]
    )


def normalize_l2(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / compute_l2_norms(vectors))


def normalize_sparse_l2(matrix: CsrMatrix) -> CsrMatrix:
    squared_norms = matrix._replace(data=matrix.data**2).sum_rows()
    return matrix.scale_rows(1 / np.sqrt(squared_norms + _EPSILON))
