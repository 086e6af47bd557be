"""Selects rows to label next: uncertain, representative, and dissimilar to the labeled rows."""

import numpy as np

_POOL_ROWS_PER_SELECTION = 20
_MAX_POOL_ROWS = 2000  # The pool's similarity matrix is dense.
_MAX_LABELED_ROWS = 2000  # More labeled rows than this are subsampled.


def select_rows_to_label(
    embeddings: np.ndarray,
    probabilities: np.ndarray,
    labeled_embeddings: np.ndarray,
    *,
    multilabel: bool,
    count: int,
) -> np.ndarray:
    """Greedy facility location over the most uncertain rows. Returns indices into `embeddings`."""
    pool_size = max(count, min(_POOL_ROWS_PER_SELECTION * count, _MAX_POOL_ROWS))
    pool = np.argsort(-_compute_uncertainty(probabilities, multilabel), kind="stable")[:pool_size]
    if len(pool) <= count:
        return pool
    # Weights come from ranks, because calibration on actively selected rows is underconfident.
    weights = np.linspace(1, 0, len(pool), endpoint=False, dtype=np.float32)
    pool_embeddings = embeddings[pool]
    labeled_sample = labeled_embeddings[:: len(labeled_embeddings) // _MAX_LABELED_ROWS + 1]
    similarity = pool_embeddings @ pool_embeddings.T
    coverage = (pool_embeddings @ labeled_sample.T).max(axis=1, initial=0)
    selected: list[int] = []
    for _ in range(count):
        gains = np.maximum(similarity - coverage, 0) @ weights
        gains[selected] = -1
        selected.append(int(gains.argmax()))
        coverage = np.maximum(coverage, similarity[selected[-1]])
    return pool[selected]


def _compute_uncertainty(probabilities: np.ndarray, multilabel: bool) -> np.ndarray:
    if multilabel:
        return np.asarray(1 - 2 * np.abs(probabilities - 0.5).min(axis=1))
    second_highest, highest = np.sort(probabilities, axis=1)[:, -2:].T
    return np.asarray(second_highest / highest)
