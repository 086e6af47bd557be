import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from textweave.graph.neighbors import find_approximate_neighbors


def test_approximate_neighbors_match_exact_search():
    embeddings = np.random.default_rng(0).standard_normal((1000, 12)).astype(np.float32)
    expected = NearestNeighbors(n_neighbors=10, metric="cosine").fit(embeddings).kneighbors_graph()
    actual = find_approximate_neighbors(embeddings, 10).to_scipy(1000)
    assert (actual > 0).multiply(expected).sum() > 0.93 * expected.sum()
    assert not actual.diagonal().any()


@pytest.mark.parametrize("row_count", [1, 2, 5])
def test_graph_is_complete_with_fewer_rows_than_neighbors(row_count):
    edges = find_approximate_neighbors(np.ones((row_count, 4), np.float32), 15)
    actual = edges.to_scipy(row_count).toarray()
    np.testing.assert_allclose(actual, 1 - np.eye(row_count), atol=0.01)
