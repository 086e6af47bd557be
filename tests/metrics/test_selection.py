"""Model selection."""

import numpy as np
import pytest

from textweave.dataset.labels import encode_labels
from textweave.metrics.selection import ModelSelector


def test_cross_fitted_scores_have_no_selection_bias():
    generator, targets = np.random.default_rng(0), encode_labels([0, 0, 1, 1] * 100, [0, 1])
    selected_correct, cross_fitted_correct = [], []
    for candidates in generator.standard_normal((15, 40, 400, 2)).astype(np.float32):
        selector = ModelSelector.from_targets(targets)
        for index, scores in enumerate(candidates):
            selector.add_candidate(index, scores, targets)
        selected_correct.append(candidates[selector.best].argmax(axis=1) == targets.ids[:, 0])
        cross_fitted_correct.append(selector.scores.argmax(axis=1) == targets.ids[:, 0])
    assert np.mean(selected_correct) > 0.53
    assert np.mean(cross_fitted_correct) == pytest.approx(0.5, abs=0.02)


def test_copies_in_a_group_cause_no_selection_bias():
    generator, targets = np.random.default_rng(0), encode_labels([0, 0, 1, 1] * 100, [0, 1])
    group_ids = np.arange(400) // 2 * 2  # Adjacent copies, and only even ids
    correct = []
    for candidates in generator.standard_normal((15, 40, 200, 2)).astype(np.float32):
        selector = ModelSelector.from_targets(targets, group_ids)
        for index, scores in enumerate(candidates):
            selector.add_candidate(index, scores.repeat(2, axis=0), targets)
        correct.append(selector.scores.argmax(axis=1) == targets.ids[:, 0])
    assert np.mean(correct) == pytest.approx(0.5, abs=0.025)
