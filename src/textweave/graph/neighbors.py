"""Each document's nearest documents, from an HNSW index, so the search is not quadratic."""

import numpy as np

from textweave.linalg.csr import CsrMatrix
from textweave.linalg.eigen import compute_eigenvectors
from textweave.linalg.norms import normalize_l2
from textweave.runtime.threads import get_thread_count

_LSA_SIZE = 96  # Singular vectors
_EIGENVALUE_EXPONENT = 0.25  # Gives the square roots of the singular values


def compute_lsa_embeddings(tfidf: CsrMatrix, term_count: int, seed: int) -> np.ndarray:
    """Latent semantic analysis: unit rows of the leading left singular vectors of `tfidf`."""
    transposed = CsrMatrix.from_scipy(tfidf.to_scipy(term_count).T)
    basis, eigenvalues = compute_eigenvectors(
        lambda basis: tfidf.matmul(transposed.matmul(basis)), tfidf.row_count, _LSA_SIZE, seed
    )
    return normalize_l2(basis * eigenvalues**_EIGENVALUE_EXPONENT)


def find_approximate_neighbors(embeddings: np.ndarray, neighbor_count: int) -> CsrMatrix:
    """Edges to each row's `neighbor_count` nearest other rows, weighted by cosine."""
    from usearch.index import Index

    embeddings, rows = normalize_l2(embeddings), np.arange(len(embeddings))
    index = Index(ndim=embeddings.shape[1], metric="cos", dtype="i8", expansion_add=48)
    index.add(rows, embeddings, threads=1)  # Parallel insertion is not deterministic.
    matches = index.search(embeddings, neighbor_count + 1, threads=get_thread_count())
    keys, distances = (
        np.reshape(array, (len(embeddings), -1)) for array in (matches.keys, matches.distances)
    )
    # For a single query, usearch returns unpadded matches without `counts`.
    is_match = np.arange(keys.shape[1]) < np.reshape(getattr(matches, "counts", keys.size), (-1, 1))
    similarity = (1 - np.where(is_match, distances, 1)) * embeddings.any(axis=1, keepdims=True)
    is_edge = (keys != rows[:, None]) & (similarity > 0)
    indices = np.where(is_edge, keys.astype(np.int32), np.int32(-1))
    indptr = np.arange(len(embeddings) + 1) * keys.shape[1]
    data = similarity.astype(np.float32).ravel()
    return CsrMatrix(indptr=indptr, indices=indices.ravel(), data=data).drop_unknown()
