"""Platt scaling."""

import numpy as np
import pytest

from textweave.dataset.labels import encode_labels
from textweave.metrics.losses import fit_platt_scaling, softmax


def test_platt_scaling_recovers_a_known_temperature():
    generator = np.random.default_rng(0)
    scores = generator.standard_normal((20_000, 5)).astype(np.float32)
    labels = (softmax(3 * scores).cumsum(axis=1) < generator.random((20_000, 1))).sum(axis=1)
    slope, _ = fit_platt_scaling(scores, encode_labels(labels.tolist(), [*range(5)]))
    assert slope == pytest.approx(3, rel=0.03)
