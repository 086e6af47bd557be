"""95% confidence intervals and significance tests, over test rows and seeds."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr, stdtrit

from textweave.dataset.targets import Targets
from textweave.metrics.scores import ConfusionCounts, count_row_labels, select_correct_ids

_LOWER_QUANTILE = 0.025
_UPPER_QUANTILE = 0.975
_Z_SCORE = 1.96  # The standard normal quantile at `_UPPER_QUANTILE`
_BOOTSTRAP_SAMPLE_COUNT = 500


def compute_row_scores(targets: Targets, predictions: Targets) -> np.ndarray:
    """The linearization of micro F1 by row. For single-label data, 1 if correct and otherwise 0."""
    correct_counts = count_row_labels(select_correct_ids(targets, predictions))
    label_counts = count_row_labels(targets.ids) + count_row_labels(predictions.ids)
    f1 = 2 * correct_counts.sum() / max(1, label_counts.sum())
    return f1 + (2 * correct_counts - f1 * label_counts) / max(label_counts.mean(), 1e-9)


def compute_mean_interval(
    row_scores: Sequence[np.ndarray], row_ids: Sequence[Sequence[int]]
) -> list[float]:
    """Student's t interval. Both arguments have one entry for each seed."""
    mean, standard_error, degrees_of_freedom = _estimate_mean(row_scores, row_ids)
    margin = stdtrit(degrees_of_freedom, _UPPER_QUANTILE) * standard_error
    return [max(0.0, float(mean - margin)), min(1.0, float(mean + margin))]


def compute_paired_p_value(
    first_scores: Sequence[np.ndarray],
    second_scores: Sequence[np.ndarray],
    row_ids: Sequence[Sequence[int]],
) -> float:
    """A two-sided test. With one seed, it is the paired t-test over rows."""
    differences = [a - b for a, b in zip(first_scores, second_scores, strict=True)]
    mean, standard_error, degrees_of_freedom = _estimate_mean(differences, row_ids)
    if not standard_error:
        return 1.0 if mean == 0 else 0.0
    return float(2 * stdtr(degrees_of_freedom, -abs(mean) / standard_error))


def _estimate_mean(
    row_scores: Sequence[np.ndarray], row_ids: Sequence[Sequence[int]]
) -> tuple[float, float, float]:
    """The mean over seeds, its standard error, and the Welch-Satterthwaite degrees of freedom.

    A row that is tested under several seeds counts once. If the seeds test different rows, the
    variance over rows already includes the variance over seeds.
    """
    _, row_indices = np.unique(np.concatenate(row_ids), return_inverse=True)
    row_means = np.bincount(row_indices, np.concatenate(row_scores)) / np.bincount(row_indices)
    seed_means = np.array([scores.mean() for scores in row_scores])
    has_same_rows = len(seed_means) > 1 and len(row_means) == len(row_ids[0])
    samples = [row_means, seed_means] if has_same_rows else [row_means]
    sample_sizes = np.array([len(sample) for sample in samples])
    variances = np.array([sample.var(ddof=1) for sample in samples]) / sample_sizes
    denominator = (variances**2 / (sample_sizes - 1)).sum()
    degrees_of_freedom = variances.sum() ** 2 / denominator if denominator else 1
    return float(seed_means.mean()), float(variances.sum() ** 0.5), float(degrees_of_freedom)


def compute_wilson_interval(success_count: float, trial_count: int) -> list[float]:
    if not trial_count:
        return [0.0, 1.0]
    center = success_count + _Z_SCORE**2 / 2
    variance = max(0, success_count * (trial_count - success_count)) / trial_count
    margin = _Z_SCORE * np.sqrt(variance + _Z_SCORE**2 / 4)
    bounds = np.array([center - margin, center + margin]) / (trial_count + _Z_SCORE**2)
    return np.clip(bounds, 0, 1).tolist()


def compute_f1_intervals(targets: Targets, predictions: Targets) -> dict[str, list[float]]:
    """Percentile bootstrap over rows, as multinomial counts of distinct (prediction, target)."""
    _, distinct_rows, frequencies = np.unique(
        np.hstack([predictions.ids, targets.ids]), axis=0, return_index=True, return_counts=True
    )
    targets, predictions = targets.take(distinct_rows), predictions.take(distinct_rows)
    correct_ids, row_count = select_correct_ids(targets, predictions), frequencies.sum()

    def count_classes(class_ids: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
        weights = row_weights.repeat(class_ids.shape[1])
        return np.bincount(class_ids.ravel() + 1, weights, len(targets.classes) + 1)[1:]

    generator, f1_scores = np.random.default_rng(0), []
    for _ in range(_BOOTSTRAP_SAMPLE_COUNT):
        row_weights = generator.multinomial(row_count, frequencies / row_count)
        counts = ConfusionCounts(
            true_positives=count_classes(correct_ids, row_weights),
            predicted=count_classes(predictions.ids, row_weights),
            actual=count_classes(targets.ids, row_weights),
        )
        f1_scores.append((counts.compute_macro_f1(), counts.compute_micro_f1()))
    macro, micro = np.quantile(f1_scores, [_LOWER_QUANTILE, _UPPER_QUANTILE], axis=0).T.tolist()
    return {"macro_f1": macro, "micro_f1": micro}
