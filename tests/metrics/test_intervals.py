"""Confidence intervals."""

import numpy as np
import pytest
from scipy import stats
from scipy.stats import binomtest

from textweave.metrics.intervals import (
    compute_mean_interval,
    compute_paired_p_value,
    compute_wilson_interval,
)


def test_wilson_interval_matches_scipy():
    assert compute_wilson_interval(81, 90) == pytest.approx(
        binomtest(81, 90).proportion_ci(method="wilson"), abs=1e-4
    )


def test_single_seed_matches_scipy_t_test_and_interval():
    first, second = (np.random.default_rng(0).random((2, 200)) < [[0.9], [0.8]]).astype(float)
    ids = [range(200)]
    expected_p_value = stats.ttest_rel(first, second).pvalue
    assert compute_paired_p_value([first], [second], ids) == pytest.approx(expected_p_value)
    expected_interval = stats.ttest_1samp(first, 0).confidence_interval()
    assert compute_mean_interval([first], ids) == pytest.approx(expected_interval)


def test_identical_seeds_do_not_narrow_the_interval():
    scores, ids = np.arange(100) % 4 / 3, range(100)
    expected = compute_mean_interval([scores], [ids])
    assert compute_mean_interval([scores] * 5, [ids] * 5) == pytest.approx(expected)
