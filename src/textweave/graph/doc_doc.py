"""Document-document edges: nearest neighbors, by exact inner product."""

import numpy as np

from textweave.linalg.csr import CsrMatrix
from textweave.runtime.threads import thread_map

_QUERY_BATCH_SIZE = 96  # Queries per sparse-dense product


def find_exact_neighbors(
    queries: CsrMatrix,
    candidates: CsrMatrix,
    column_count: int,
    neighbor_count: int,
    exclude_self: bool = False,
) -> CsrMatrix:
    """For each query, its `neighbor_count` most similar candidates, weighted by similarity.

    With `exclude_self`, query `i` does not match candidate `i`.
    """
    neighbor_count = min(neighbor_count, candidates.row_count)

    def search_batch(start: int) -> CsrMatrix:
        query_indices = np.arange(start, min(start + _QUERY_BATCH_SIZE, queries.row_count))
        batch = queries.take(query_indices).drop_unknown()
        dense_queries = np.zeros((column_count, len(query_indices)), np.float32)
        dense_queries[batch.indices, batch.get_entry_rows()] = batch.data
        similarity = np.ascontiguousarray(candidates.matmul(dense_queries).T)
        if exclude_self:
            similarity[np.arange(len(query_indices)), query_indices] = 0
        return select_top_k(similarity, neighbor_count)

    return CsrMatrix.stack(thread_map(search_batch, range(0, queries.row_count, _QUERY_BATCH_SIZE)))


def select_top_k(similarity: np.ndarray, k: int) -> CsrMatrix:
    """The `k` largest positive entries of each row."""
    columns = np.argpartition(similarity, -k, axis=1)[:, -k:].astype(np.int32)
    values = np.take_along_axis(similarity, columns, axis=1)
    indices = np.where(values > 0, columns, np.int32(-1))
    indptr = np.arange(len(values) + 1) * k
    return CsrMatrix(indptr=indptr, indices=indices.ravel(), data=values.ravel()).drop_unknown()


def normalize_row_sums(edges: CsrMatrix, total: float = 1.0) -> CsrMatrix:
    """Each row's weights, scaled to sum to `total`."""
    return edges.scale_rows(total / np.maximum(edges.sum_rows(), 1e-9))
