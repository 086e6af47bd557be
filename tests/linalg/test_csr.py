import numpy as np
from scipy import sparse

from textweave.linalg.csr import CsrMatrix


def test_multithreaded_matmul_matches_scipy():
    matrix = sparse.random(2000, 500, 0.2, "csr", np.float32, rng=0)
    dense = np.random.default_rng(0).random((500, 130), np.float32)
    actual = CsrMatrix.from_scipy(matrix).matmul(dense)
    np.testing.assert_allclose(actual, matrix @ dense, rtol=1e-4)
