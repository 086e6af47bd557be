"""Edges at label nodes. They use only the training rows, and each kind is normalized separately."""

from typing import NamedTuple

import numpy as np

from textweave.dataset.targets import Targets
from textweave.graph.doc_doc import normalize_row_sums, select_top_k
from textweave.linalg.csr import CsrMatrix
from textweave.linalg.norms import normalize_l2

_MAX_LABEL_NEIGHBORS = 20  # For each label, including itself
_SIMILARITY_EXPONENT = 4  # Concentrates the edge weights on the nearest labels


class LabelEdges(NamedTuple):
    doc_label: CsrMatrix
    label_doc: CsrMatrix
    label_label: CsrMatrix  # Cosine of class centroids, self-loops included


def build_label_edges(
    targets: Targets, is_training: np.ndarray, documents: CsrMatrix, word_count: int
) -> LabelEdges:
    """`is_training` selects rows of `targets`, which are the first rows of `documents`."""
    ids = np.full((documents.row_count, targets.ids.shape[1]), -1, np.int32)
    ids[: len(targets)][is_training] = targets.ids[is_training]
    doc_label = CsrMatrix.from_ids(ids)
    label_doc = doc_label.to_scipy(len(targets.classes)).T.tocsr()
    centroids = normalize_l2((label_doc @ documents.to_scipy(word_count)).toarray())
    similarity = CsrMatrix.from_dense(centroids).matmul(centroids.T)
    np.fill_diagonal(similarity, 1)
    label_label = select_top_k(
        similarity**_SIMILARITY_EXPONENT, min(_MAX_LABEL_NEIGHBORS, len(similarity))
    )
    return LabelEdges(
        doc_label=normalize_row_sums(doc_label),
        label_doc=normalize_row_sums(CsrMatrix.from_scipy(label_doc)),
        label_label=normalize_row_sums(label_label),
    )
