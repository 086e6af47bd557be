"""The normalized corpus graph, Â = D^-1/2 (A + I) D^-1/2, block by block.

A rare word has a small degree, and so gets edges heavy enough to memorize its documents. As in the
regularized Laplacian (Qin and Rohe 2013), a word's degree δ can be replaced by c (δ + τ mean(δ)).
The constant c keeps the mean edge weight about as it was.
"""

from typing import Annotated, NamedTuple

import numpy as np

from textweave.graph.doc_word import compute_term_weights
from textweave.graph.word_word import compute_ppmi, count_windows, find_top_neighbors
from textweave.linalg.csr import CsrMatrix
from textweave.linalg.norms import normalize_sparse_l2
from textweave.linalg.ragged import compute_offsets
from textweave.runtime.schema import Stored
from textweave.text.corpus import Corpus
from textweave.text.counts import count_terms

_WORD_NEIGHBOR_COUNT = 4  # Stored for each word, for explanations


class WordWeights(NamedTuple):
    """What attaching a new text requires: each word's edge weight, and its degree^-1/2."""

    edge_weights: Annotated[np.ndarray, Stored("edge_weights")]
    degree_scales: Annotated[np.ndarray, Stored("degree_scales")]


class DocumentEdges(NamedTuple):
    """Documents with edge weights e and degree d = 1 + sum(e)."""

    doc_word: CsrMatrix  # e / sqrt(d d_w)
    self_loop_weights: np.ndarray  # 1 / d, as a column
    length_normalized: CsrMatrix  # e / tokens in the document
    l2_normalized: CsrMatrix  # e / |e|


class NormalizedGraph(NamedTuple):
    word_word: CsrMatrix  # With self-loops
    documents: DocumentEdges
    word_weights: WordWeights
    word_neighbors: np.ndarray  # Each word's top neighbors, padded with -1


def build_normalized_graph(
    corpus: Corpus,
    window: int,
    weighting: str,
    weight_exponent: float = 1.0,
    degree_regularization: float = 0.0,
) -> NormalizedGraph:
    word_count = len(corpus.words)
    counts = count_terms(corpus.ids, corpus.offsets, word_count)
    edge_weights = compute_term_weights(counts, word_count, weighting)
    if weight_exponent != 1 and edge_weights.any():
        edge_weights = edge_weights * (edge_weights / edge_weights.mean()) ** (weight_exponent - 1)
    word_word = _add_self_loops(
        compute_ppmi(count_windows(corpus.ids, corpus.offsets, word_count, window))
    )
    word_neighbors = find_top_neighbors(corpus.ids, word_word, _WORD_NEIGHBOR_COUNT)
    degree = (
        word_word.sum_rows() + np.bincount(counts.indices, counts.data, word_count) * edge_weights
    )
    degree_scales = (_regularize_degrees(degree, degree_regularization) ** -0.5).astype(np.float32)
    word_weights = WordWeights(edge_weights=edge_weights, degree_scales=degree_scales)
    word_word = word_word.scale_columns(degree_scales).scale_rows(degree_scales)
    return NormalizedGraph(
        word_word=word_word,
        documents=attach_documents(corpus.ids, corpus.offsets, word_weights),
        word_weights=word_weights,
        word_neighbors=word_neighbors,
    )


def attach_documents(
    ids: np.ndarray, offsets: np.ndarray, word_weights: WordWeights
) -> DocumentEdges:
    edge_weights, degree_scales = word_weights
    edges = count_terms(ids, offsets, len(edge_weights)).scale_columns(edge_weights)
    self_loop_weights = 1 / (1 + edges.sum_rows())
    return DocumentEdges(
        doc_word=edges.scale_columns(degree_scales).scale_rows(np.sqrt(self_loop_weights)),
        self_loop_weights=self_loop_weights[:, None],
        length_normalized=edges.scale_rows(1 / np.maximum(np.diff(offsets), 1)),
        l2_normalized=normalize_sparse_l2(edges),
    )


def normalize_symmetric(edges: CsrMatrix) -> CsrMatrix:
    scale = 1 / np.sqrt(edges.sum_rows() + np.float32(1e-9))
    return edges.scale_columns(scale).scale_rows(scale)


def compute_max_edge_count(corpus: Corpus, window: int) -> int:
    """An upper bound on the number of word-word entries."""
    word_count = len(corpus.words)
    max_context_sizes = 2 * np.minimum(np.diff(corpus.offsets), window)
    neighbor_counts = np.bincount(
        corpus.ids, np.repeat(max_context_sizes, np.diff(corpus.offsets)), word_count
    )
    return int(np.minimum(neighbor_counts, word_count).sum())


def _regularize_degrees(degrees: np.ndarray, tau: float) -> np.ndarray:
    if not (tau and len(degrees)):
        return degrees
    shifted = degrees + tau * degrees.mean()
    return np.asarray(shifted * np.average(degrees / shifted, weights=degrees))


def _add_self_loops(edges: CsrMatrix) -> CsrMatrix:
    starts, nodes = edges.indptr[:-1], np.arange(edges.row_count)
    return CsrMatrix(
        indptr=compute_offsets(np.diff(edges.indptr) + 1),
        indices=np.insert(edges.indices, starts, nodes),
        data=np.insert(edges.data, starts, 1),
    )
