"""Spectral embeddings: each node's row in the leading eigenvectors of a graph."""

import numpy as np

from textweave.linalg.csr import CsrMatrix
from textweave.linalg.eigen import compute_eigenvectors

_EIGENVALUE_EXPONENT = 0.75  # Under 1, so that the first eigenvectors dominate less


def compute_spectral_embeddings(edges: CsrMatrix, embedding_size: int, seed: int) -> np.ndarray:
    eigenvectors, eigenvalues = compute_eigenvectors(
        edges.matmul, edges.row_count, embedding_size, seed
    )
    return eigenvectors * eigenvalues**_EIGENVALUE_EXPONENT
