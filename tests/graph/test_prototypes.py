import numpy as np
import pytest
from network_support import (
    create_clustered_vectors,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize

from textweave.graph.clusters import drop_near_duplicates
from textweave.graph.prototypes import build_prototypes
from textweave.linalg.csr import CsrMatrix


def test_near_duplicates_and_zero_rows_are_dropped_across_blocks():
    vectors = normalize(create_clustered_vectors(300, 3, 0.2))
    vectors[5] = 0
    expected = [*range(5), *range(6, 300), 305]
    assert drop_near_duplicates(vectors, np.arange(900), 0.8).tolist() == expected


@pytest.mark.parametrize("copy_count", [1, 4])
def test_prototypes_average_the_shared_terms_of_distinct_texts(corpus, copy_count):
    texts = [f"{text} ref{i}" for i, text in enumerate(corpus.texts * copy_count)]
    matrix = TfidfVectorizer().fit_transform(texts)
    documents = matrix.toarray()
    prototypes = build_prototypes(CsrMatrix.from_scipy(matrix), matrix.shape[1], seed=0)
    weights = prototypes.term_weights.to_scipy(matrix.shape[1]).toarray()
    assert len(weights) >= 20
    text_indices = prototypes.members.ravel() % len(corpus.texts)
    assert len(set(text_indices)) == len(text_indices) == 8 * len(weights)
    common = normalize(documents * ((documents > 0).sum(axis=0) >= 3))[prototypes.members]
    expected = normalize(common.mean(axis=1) * ((common > 0).sum(axis=1) >= 3))
    np.testing.assert_allclose(weights, expected, atol=1e-6)
    assert cosine_similarity(weights, documents).max() <= 0.8
    term_indices = [np.flatnonzero(row).tolist() for row in weights]
    assert term_indices == sorted(term_indices)


def test_building_prototypes_does_not_modify_the_documents(corpus):
    matrix = TfidfVectorizer().fit_transform(corpus.texts)
    assert not matrix.has_sorted_indices
    documents, expected = CsrMatrix.from_scipy(matrix), matrix.toarray()
    build_prototypes(documents, matrix.shape[1], seed=0)
    np.testing.assert_allclose(documents.to_scipy(matrix.shape[1]).toarray(), expected, rtol=1e-6)
