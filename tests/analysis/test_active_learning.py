import numpy as np

from textweave.analysis.active_learning import select_rows_to_label


def test_selection_prefers_large_unlabeled_clusters():
    cluster_ids = np.repeat([0, 1, 2, 3], [1, 12, 10, 8])
    centroids, probabilities = np.eye(4, dtype=np.float32), np.full((len(cluster_ids), 2), 0.5)
    selected = select_rows_to_label(
        centroids[cluster_ids], probabilities, centroids[[1]], multilabel=False, count=2
    )
    assert cluster_ids[selected].tolist() == [2, 3]
