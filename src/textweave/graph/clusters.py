"""Clusters of distinct texts, whose centroids a model can store in place of training rows.

Clusters are disjoint: the centroids of overlapping ones could be solved for single rows.
All vectors have unit length or are zero.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

type Vectors = np.ndarray | csr_matrix

MIN_DISTINCT_TEXTS = 3  # Per stored centroid, so that none reveals one text
NEAR_DUPLICATE_SIMILARITY = 0.8  # Cosine
_BLOCK_SIZE = 256  # Rows of a similarity matrix computed together
_OVERSAMPLING = 2  # Compensates for the near duplicates that are dropped


def sample_rows(row_count: int, cluster_count: int, cluster_size: int, seed: int) -> np.ndarray:
    """Shuffled row indices: a sample that bounds the cost of the quadratic searches."""
    sample_size = _OVERSAMPLING * cluster_count * cluster_size
    return np.random.default_rng(seed).permutation(row_count)[:sample_size]


def drop_near_duplicates(vectors: Vectors, indices: np.ndarray, threshold: float) -> np.ndarray:
    """`indices` without zero rows, and without rows over `threshold` in cosine to an earlier row.

    A dropped row still counts as an earlier row, so two variants of it are not both kept.
    """
    sample, is_distinct = vectors[indices], np.zeros(len(indices), bool)
    for start in range(0, len(indices), _BLOCK_SIZE):
        stop = start + _BLOCK_SIZE
        similarity = _compute_similarity(sample[start:stop], sample[:stop])
        has_duplicate = np.tril(similarity > threshold, start - 1).any(axis=1)
        is_distinct[start:stop] = (similarity.diagonal(start) > 0.5) & ~has_duplicate
    return indices[is_distinct]


def find_clusters(
    vectors: Vectors, indices: np.ndarray, max_count: int, cluster_size: int
) -> np.ndarray:
    """Row indices, one cluster a row: each unassigned row in turn takes its nearest unassigned."""
    cluster_count = min(max_count, len(indices) // cluster_size)
    clusters: list[np.ndarray] = []
    is_assigned = np.zeros(len(indices), bool)
    for index, similarity in enumerate(_iterate_similarities(vectors[indices], vectors[indices])):
        if len(clusters) == cluster_count:
            break
        if not is_assigned[index]:
            distances = np.where(is_assigned, np.inf, -similarity)
            members = np.argpartition(distances, cluster_size - 1)[:cluster_size]
            is_assigned[members] = True
            clusters.append(indices[members])
    return np.array(clusters, np.int64).reshape(-1, cluster_size)


def compute_max_similarity(centroids: Vectors, vectors: Vectors) -> np.ndarray:
    """Each centroid's largest cosine with any of `vectors`, and at least 0."""
    maxima = np.zeros(centroids.shape[0], np.float32)
    for similarity in _iterate_similarities(vectors, centroids):
        np.maximum(maxima, similarity, out=maxima)
    return maxima


def _iterate_similarities(queries: Vectors, vectors: Vectors) -> Iterator[np.ndarray]:
    for start in range(0, queries.shape[0], _BLOCK_SIZE):
        yield from _compute_similarity(queries[start : start + _BLOCK_SIZE], vectors)


def _compute_similarity(queries: Vectors, vectors: Vectors) -> np.ndarray:
    product = queries @ vectors.T
    return product if isinstance(product, np.ndarray) else np.asarray(product.toarray())
