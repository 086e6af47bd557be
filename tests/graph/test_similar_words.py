import numpy as np
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.neighbors import kneighbors_graph

from textweave.graph.similar_words import link_similar_words


def test_links_frequent_words_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    vectors, word_counts = rng.random((40, 8), np.float32), rng.permutation(40)
    frequent = np.flatnonzero(word_counts >= 15)
    is_edge = kneighbors_graph(vectors[frequent], 4, metric="cosine").toarray() > 0
    expected = np.zeros((40, 40))
    expected[np.ix_(frequent, frequent)] = (is_edge | is_edge.T) * cosine_similarity(
        vectors[frequent]
    )
    actual = link_similar_words(vectors, word_counts, 4, max_linked_words=25)
    np.testing.assert_allclose(actual.to_scipy(40).toarray(), expected, atol=1e-6)


def test_single_word_has_no_edge():
    assert not len(link_similar_words(np.ones((1, 3), np.float32), np.ones(1), 16).data)
