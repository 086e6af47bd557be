"""Word-word edges between the nearest neighbors of word vectors."""

import numpy as np

from textweave.graph.doc_doc import select_top_k
from textweave.linalg.csr import CsrMatrix
from textweave.linalg.norms import normalize_l2


def link_similar_words(
    vectors: np.ndarray, word_counts: np.ndarray, neighbor_count: int, max_linked_words: int = 3000
) -> CsrMatrix:
    """Symmetric edges from words to their `neighbor_count` nearest, weighted by positive cosine.

    Only the `max_linked_words` most frequent words have edges, which bounds the search.
    """
    from scipy.sparse import csr_array

    word_ids = np.argsort(-word_counts, kind="stable")[:max_linked_words]
    points = normalize_l2(vectors[word_ids])
    similarity = points @ points.T
    np.fill_diagonal(similarity, 0)
    nearest = select_top_k(similarity, min(neighbor_count, len(word_ids)))
    endpoints = word_ids[nearest.get_entry_rows()], word_ids[nearest.indices]
    edges = csr_array((nearest.data, endpoints), shape=(len(vectors), len(vectors)))
    return CsrMatrix.from_scipy(edges.maximum(edges.T))
