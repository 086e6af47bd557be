"""Prototype documents: cluster centroids that a model stores instead of its training rows."""

from typing import NamedTuple

import numpy as np

from textweave.graph.clusters import (
    MIN_DISTINCT_TEXTS,
    NEAR_DUPLICATE_SIMILARITY,
    compute_max_similarity,
    drop_near_duplicates,
    find_clusters,
    sample_rows,
)
from textweave.linalg.csr import CsrMatrix
from textweave.linalg.norms import normalize_sparse_l2

_CLUSTER_SIZE = 8  # Documents per prototype
_MAX_PROTOTYPES = 1024  # Bounds the model size and the cost of a prediction


class Prototypes(NamedTuple):
    term_weights: CsrMatrix  # Unit length, sorted by term indices
    members: np.ndarray  # Each prototype's document indices; never saved


def build_prototypes(documents: CsrMatrix, term_count: int, seed: int) -> Prototypes | None:
    """Cluster centroids over the terms that several members share; None if no cluster has one."""
    # Without its rare terms, a text equals its copies that differ in a name or a number.
    is_common = np.bincount(documents.indices, minlength=term_count) >= MIN_DISTINCT_TEXTS
    common_terms = normalize_sparse_l2(documents.scale_columns(is_common.astype(np.float32)))
    # A sorted copy: SciPy would otherwise sort `documents.indices` in place.
    vectors = common_terms.to_scipy(term_count).sorted_indices()
    sample = sample_rows(documents.row_count, _MAX_PROTOTYPES, _CLUSTER_SIZE, seed)
    distinct = drop_near_duplicates(vectors, sample, NEAR_DUPLICATE_SIMILARITY)
    members = find_clusters(vectors, distinct, _MAX_PROTOTYPES, _CLUSTER_SIZE)
    if not len(members):
        return None
    membership = CsrMatrix.from_ids(members).to_scipy(documents.row_count)
    is_shared = membership @ (vectors > 0) >= MIN_DISTINCT_TEXTS
    sums = (membership @ vectors).multiply(is_shared).tocsr().sorted_indices()
    centroids = normalize_sparse_l2(CsrMatrix.from_scipy(sums))
    similarity = compute_max_similarity(centroids.to_scipy(term_count), vectors)
    selected = np.flatnonzero(
        centroids.has_known_entries() & (similarity <= NEAR_DUPLICATE_SIMILARITY)
    )
    if not len(selected):
        return None
    terms, weights = (np.split(array, centroids.indptr[1:-1]) for array in centroids[1:])
    order = np.array(sorted(selected, key=lambda i: (terms[i].tolist(), weights[i].tolist())))
    return Prototypes(term_weights=centroids.take(order), members=members[order])
