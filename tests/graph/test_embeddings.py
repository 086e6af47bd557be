import numpy as np

from textweave import build_graph
from textweave.graph.embeddings import compute_spectral_embeddings
from textweave.linalg.csr import CsrMatrix


def test_spectral_embeddings_span_the_leading_eigenvector(corpus):
    edges = build_graph(corpus.texts).word_word
    leading_eigenvector = np.linalg.eigh(edges.toarray()).eigenvectors[:, -1]
    basis = np.linalg.qr(compute_spectral_embeddings(CsrMatrix.from_scipy(edges), 32, seed=0)).Q
    assert np.linalg.norm(basis.T @ leading_eigenvector) > 0.99
