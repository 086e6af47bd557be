"""Classification metrics."""

import numpy as np
import pytest
from sklearn import metrics

from textweave.dataset.targets import Targets
from textweave.metrics.scores import compute_summary_scores


@pytest.mark.parametrize("multilabel", [False, True])
def test_summary_scores_match_scikit_learn(multilabel):
    noise = np.random.default_rng(0).random((2, 200, 5))
    targets, predicted = noise > 0.6 if multilabel else noise == noise.max(axis=2, keepdims=True)
    scores = compute_summary_scores(
        *(Targets.from_matrix(matrix, [*range(5)], multilabel) for matrix in (targets, predicted))
    )
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(targets, predicted))
    for average in ("macro", "micro"):
        assert scores[f"{average}_f1"] == pytest.approx(
            metrics.f1_score(targets, predicted, average=average)
        )
