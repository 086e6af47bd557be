"""Selects the confidence threshold at which a target precision holds on new rows.

Thresholds are tested from the highest to the lowest with exact binomial tests. The fallback
procedure (Wiens 2003), a multi-start form of fixed-sequence testing, bounds the probability that
any threshold is certified wrongly.
"""

import math
from typing import NamedTuple

import numpy as np

from textweave.metrics.scores import compute_coverage_curve
from textweave.runtime.errors import TextweaveError
from textweave.runtime.progress import logger

REJECT_ALL = 1.0
_SIGNIFICANCE_LEVEL = 0.05  # Half of 1 in 10: the sampling error of the new rows uses the rest.
_MIN_START_COUNT = 40  # Predictions retained at the highest starting threshold
_START_RATIO = 2.0  # Between the coverages of consecutive starting thresholds
_MAIN_START_SHARE = 0.7  # Of the significance level
_CORRELATION_PRIOR_GROUPS = 2  # Pseudo-groups with a correlation of 1


class _Candidates(NamedTuple):
    """One entry per threshold, in descending order. The counts are effective sample sizes."""

    thresholds: np.ndarray
    coverage: np.ndarray
    mean_confidence: np.ndarray
    correct_counts: np.ndarray
    error_counts: np.ndarray


def is_retained(confidence: np.ndarray, min_confidence: float) -> np.ndarray:
    """`REJECT_ALL` also rejects a probability of 1, which only rounding can produce."""
    if not 0 <= min_confidence <= 1:
        raise TextweaveError(f"`min_confidence` must be from 0 to 1, not {min_confidence!r}.")
    return (confidence >= min_confidence) & (min_confidence < REJECT_ALL)


def select_threshold(
    confidence: np.ndarray, correct: np.ndarray, group_ids: np.ndarray | None, precision: float
) -> float:
    """The lowest threshold certified for `precision`; if none is, `REJECT_ALL` with a warning.

    The arrays have one entry per predicted label. Without `group_ids`, these are independent.
    """
    if not 0 < precision < 1:
        raise TextweaveError(f"`precision` must be between 0 and 1, not {precision!r}.")
    if not len(confidence):
        logger.warning(
            f"The model has no validation predictions to certify a precision of {precision:g}, so "
            "every prediction is left blank. Train it with more labeled rows, with at least 2 "
            "groups for each class if `groups` is set, or with `validation`."
        )
        return REJECT_ALL
    candidates = _list_candidates(confidence, correct, group_ids)
    grid = _list_feasible_precisions(candidates)
    # The starting points depend on the target, so a higher target can pass where a lower one fails.
    for target in (precision, *grid[grid > precision]):
        if (index := _find_last_certified(candidates, target)) is not None:
            return float(candidates.thresholds[index])
    lower_targets = grid[grid < precision][::-1]
    max_precision = next(
        (x for x in lower_targets if _find_last_certified(candidates, x) is not None), 0
    )
    remedy = (
        f"The highest certifiable precision is {max_precision:g}. Request at most that, or label"
        if max_precision
        else "No precision is certifiable. Label"
    )
    logger.warning(
        f"No threshold certifies a precision of {precision:g} from {len(confidence):,} validation "
        f"predictions, so every prediction is left blank. {remedy} more rows."
    )
    return REJECT_ALL


def _list_candidates(
    confidence: np.ndarray, correct: np.ndarray, group_ids: np.ndarray | None
) -> _Candidates:
    confidence = np.minimum(confidence, np.nextafter(np.float32(REJECT_ALL), np.float32(0)))
    thresholds, counts, correct_counts = compute_coverage_curve(confidence, correct)
    order = np.argsort(-confidence, kind="stable")
    design_effects = np.ones(len(counts))
    if group_ids is not None:
        design_effects = _estimate_design_effects(correct[order], group_ids[order])[counts - 1]
    return _Candidates(
        thresholds=thresholds,
        coverage=counts / len(confidence),
        mean_confidence=confidence[order].cumsum(dtype=np.float64)[counts - 1] / counts,
        correct_counts=correct_counts / design_effects,
        error_counts=(counts - correct_counts) / design_effects,
    )


def _estimate_design_effects(correct: np.ndarray, group_ids: np.ndarray) -> np.ndarray:
    """For each prefix of `correct`, the factor by which groups inflate its variance (Kish 1965)."""
    order = np.argsort(group_ids, kind="stable")
    sorted_ids, rank_in_group = group_ids[order], np.empty(len(order))
    rank_in_group[order] = np.arange(len(order)) - np.searchsorted(sorted_ids, sorted_ids)
    pairs_per_label = 2 * rank_in_group.cumsum() / np.arange(1, len(order) + 1)
    return 1 + _estimate_intraclass_correlation(correct, group_ids) * pairs_per_label


def _estimate_intraclass_correlation(correct: np.ndarray, group_ids: np.ndarray) -> float:
    """The correlation of `correct` within groups, shrunk toward 1 when there are few groups."""
    residuals = correct - correct.mean()
    group_sizes = np.bincount(group_ids)
    denominator = (group_sizes * (group_sizes - 1)).sum() * residuals.var()
    if not denominator:
        return 1.0
    products = (np.bincount(group_ids, residuals) ** 2).sum() - (residuals**2).sum()
    pair_counts = group_sizes * (group_sizes - 1.0)
    group_count = pair_counts.sum() ** 2 / (pair_counts**2).sum()
    shrinkage = _CORRELATION_PRIOR_GROUPS / (_CORRELATION_PRIOR_GROUPS + group_count)
    return float(shrinkage + (1 - shrinkage) * np.clip(products / denominator, 0, 1))


def _find_last_certified(candidates: _Candidates, precision: float) -> int | None:
    """The index of the lowest threshold whose Clopper-Pearson lower bound exceeds `precision`."""
    from scipy.special import betainc  # Prediction without a target precision does not load SciPy.

    p_values = betainc(candidates.correct_counts, candidates.error_counts + 1, precision)
    level, last_index = 0.0, None
    for index, increment in enumerate(_allocate_significance(candidates, precision).tolist()):
        level += increment
        if p_values[index] < level:
            last_index = index
        else:
            level = 0.0
    return last_index


def _allocate_significance(candidates: _Candidates, precision: float) -> np.ndarray:
    """Divides the significance level among starting points, without reading the outcomes.

    Most goes to the threshold whose test has the highest power if the model is calibrated. The
    rest goes to geometrically spaced coverages, in case it is not.
    """
    sample_sizes = candidates.correct_counts + candidates.error_counts
    start_count = 1 + int(math.log(max(1, sample_sizes[-1] / _MIN_START_COUNT), _START_RATIO))
    start_indices = np.searchsorted(candidates.coverage, _START_RATIO ** -np.arange(start_count))
    shares = np.bincount(start_indices) * (1 - _MAIN_START_SHARE) / start_count
    z_scores = (candidates.mean_confidence - precision) * np.sqrt(sample_sizes)
    shares[z_scores.argmax() if z_scores.max() > 0 else -1] += _MAIN_START_SHARE
    return _SIGNIFICANCE_LEVEL * shares


def _list_feasible_precisions(candidates: _Candidates) -> np.ndarray:
    """The multiples of 0.001 below the highest uncorrected bound, above which no test can pass."""
    from scipy.special import betaincinv

    bounds = betaincinv(candidates.correct_counts, candidates.error_counts + 1, _SIGNIFICANCE_LEVEL)
    return np.arange(1, 1000 * np.nan_to_num(bounds).max(initial=0)) / 1000
