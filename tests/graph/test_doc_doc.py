import numpy as np
from scipy import sparse

from textweave.graph.doc_doc import find_exact_neighbors
from textweave.linalg.csr import CsrMatrix


def test_exact_neighbors_match_full_sort():
    matrix = sparse.random(150, 30, 0.5, "csr", np.float32, rng=0)
    similarity = (matrix @ matrix.T).toarray() * (1 - np.eye(150))
    expected = similarity * (similarity >= np.sort(similarity)[:, [-4]])
    rows = CsrMatrix.from_scipy(matrix)
    np.testing.assert_allclose(
        find_exact_neighbors(rows, rows, 30, 4, exclude_self=True).to_scipy(150).toarray(),
        expected,
        rtol=1e-5,
    )
