"""Converts a model's scores to probabilities and decisions, with parameters from held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np

from textweave.dataset.targets import Label, Targets
from textweave.metrics.losses import (
    compute_calibrated_losses,
    compute_probabilities,
    fit_platt_scaling,
    sigmoid,
)
from textweave.runtime.schema import Stored, Validated
from textweave.serialization.checks import check_array

_DEFAULT_THRESHOLD = 0.5
_THRESHOLD_GRID = np.linspace(0.05, 0.9, 35)
_THRESHOLD_PRIOR_ROWS = 200  # Positive rows at which a label's own threshold has half the weight
_THRESHOLD_TIE_PENALTY = 1e-6  # Smaller than any real difference in F1
_TRANSFORM_SCALES = (0.0, 0.3, 0.6, 1.2, 2.4)  # In inverse standard deviations of the scores
_MIN_TRANSFORM_ROWS = 200
_MIN_SCORE_STD = 1e-3  # Avoids division by zero for constant scores
_SLOPE_PRIOR_ROWS = 10  # Bounds the slope from below, so that a few errors cannot make it 0
_OFFSET_NEWTON_ITERATIONS = 5
_MAX_NO_CLASS_FRACTION = 0.01  # Below this, every prediction has at least one label.
_PRIOR_TIE_BREAK_WEIGHT = 1e-3
_LOGIT_PRIOR_STD = 1.0  # This and the next two are priors of the class-weighted posterior.
_LOG_SLOPE_PRIOR_STD = 0.7
_OFFSET_PRIOR_STD = 2.0
_RELIABILITY_BIN_COUNT = 10


class ClassScores(NamedTuple):
    """The uncalibrated output of a predictor.

    Attributes
    ----------
    scores : ndarray of shape (texts, classes)
        Higher means more likely.
    is_known : ndarray of bool
        False for a text whose features are all out of vocabulary. It gets the class prior.
    """

    scores: np.ndarray
    is_known: np.ndarray

    @classmethod
    def concatenate(cls, parts: Sequence[ClassScores]) -> ClassScores:
        if len(parts) == 1:
            return parts[0]
        return cls(
            scores=np.concatenate([part.scores for part in parts]),
            is_known=np.concatenate([part.is_known for part in parts]),
        )


class AsinhTransform(NamedTuple):
    """asinh(scale * (score - center)) / scale, which compresses large margins monotonically."""

    scale: Annotated[float, Stored("scale")]  # 0 is the identity.
    center: Annotated[float | None, Stored("center")]  # None is the mean of each row.

    def apply(self, scores: np.ndarray) -> np.ndarray:
        if not self.scale:
            return scores
        center = scores.mean(axis=1, keepdims=True) if self.center is None else self.center
        return np.arcsinh(self.scale * (scores - center)) / self.scale


@dataclass(frozen=True)
class Calibration(Validated):
    """The logits are `slope * transform(scores) + offsets`.

    `thresholds` and `at_least_one` apply only to multi-label data. Single-label data has nonzero
    `offsets` only under class weights. `prior` is predicted for a text without known features.
    """

    multilabel: Annotated[bool, Stored("multilabel")]
    transform: Annotated[AsinhTransform, Stored("transform")]
    slope: Annotated[float, Stored("slope")]
    offsets: Annotated[np.ndarray, Stored("offsets")]
    thresholds: Annotated[np.ndarray, Stored("thresholds")]
    prior: Annotated[np.ndarray, Stored("prior")]
    at_least_one: Annotated[bool, Stored("at_least_one")]

    def validate(self) -> None:
        for array in (self.offsets, self.thresholds, self.prior):
            check_array(array, np.float64, len(self.prior))

    def compute_logits(self, scores: np.ndarray) -> np.ndarray:
        return self.transform.apply(scores) * np.float64(self.slope) + self.offsets

    def predict_proba(self, class_scores: ClassScores) -> np.ndarray:
        logits = self.compute_logits(class_scores.scores)
        probabilities = compute_probabilities(logits, self.multilabel)
        probabilities[~class_scores.is_known] = self.prior
        return probabilities

    def select_targets(self, probabilities: np.ndarray, classes: list[Label]) -> Targets:
        top_classes = probabilities.argmax(axis=1)
        if not self.multilabel:
            return Targets(ids=top_classes[:, None], classes=classes, multilabel=False)
        is_predicted = probabilities >= self.thresholds
        if self.at_least_one:
            is_predicted[np.arange(len(top_classes)), top_classes] |= ~is_predicted.any(axis=1)
        return Targets.from_matrix(is_predicted, classes, multilabel=True)


def create_identity_calibration(
    class_counts: np.ndarray, row_count: int, no_class_count: int, multilabel: bool
) -> Calibration:
    """A calibration whose logits equal the scores, and whose prior is the class frequencies."""
    return Calibration(
        multilabel=multilabel,
        transform=AsinhTransform(scale=0.0, center=None),
        slope=1.0,
        offsets=np.zeros(len(class_counts)),
        thresholds=np.full(len(class_counts), _DEFAULT_THRESHOLD),
        prior=class_counts / row_count,
        at_least_one=no_class_count < _MAX_NO_CLASS_FRACTION * row_count,
    )


def fit_score_transform(initial: Calibration, scores: np.ndarray, targets: Targets) -> Calibration:
    """Increases the scale of the transform until the calibrated loss stops decreasing."""
    if len(scores) < _MIN_TRANSFORM_ROWS:
        return initial
    center = float(scores.mean()) if initial.multilabel else None
    score_std = max(float(scores.std()), _MIN_SCORE_STD)
    best_transform, min_loss = initial.transform, np.inf
    for scale in _TRANSFORM_SCALES:
        transform = AsinhTransform(scale=scale / score_std, center=center)
        loss = compute_calibrated_losses(transform.apply(scores), targets).sum()
        if not loss < min_loss:
            break
        best_transform, min_loss = transform, loss
    return replace(initial, transform=best_transform)


def fit_calibration(
    initial: Calibration,
    scores: np.ndarray,
    targets: Targets,
    class_weights: np.ndarray | None = None,
) -> Calibration:
    """Fits the slope, offsets and thresholds. `class_weights` multiply the odds of each class."""
    scores = initial.transform.apply(scores)
    if class_weights is not None and len(scores):
        return _fit_weighted_calibration(initial, scores, targets, class_weights)
    slope, offset = fit_platt_scaling(scores, targets)
    slope = max(slope, _SLOPE_PRIOR_ROWS / (_SLOPE_PRIOR_ROWS + len(scores)))
    if not (initial.multilabel and len(scores)):
        return replace(initial, slope=slope)
    indicators, logits = targets.to_matrix(), scores * slope
    offsets = _fit_label_offsets(logits, indicators, offset)
    thresholds = _fit_label_thresholds(sigmoid(logits + offsets), indicators, initial.at_least_one)
    return replace(initial, slope=slope, offsets=offsets, thresholds=thresholds)


def predict_cross_fitted(
    initial: Calibration,
    scores: np.ndarray,
    targets: Targets,
    group_ids: np.ndarray,
    class_weights: np.ndarray | None = None,
) -> tuple[np.ndarray, Targets]:
    """Probabilities and predictions for held-out rows, with each half calibrated on the other.

    The parity of the consecutive `group_ids` defines the halves, so no group is split.
    """
    probabilities, is_predicted = np.zeros(scores.shape), np.zeros(scores.shape, bool)
    even_rows, odd_rows = (np.flatnonzero(group_ids % 2 == parity) for parity in (0, 1))
    for rows, fit_rows in ((even_rows, odd_rows), (odd_rows, even_rows)):
        calibration = fit_calibration(
            initial, scores[fit_rows], targets.take(fit_rows), class_weights
        )
        class_scores = ClassScores(scores=scores[rows], is_known=np.ones(len(rows), bool))
        probabilities[rows] = calibration.predict_proba(class_scores)
        predictions = calibration.select_targets(probabilities[rows], targets.classes)
        is_predicted[rows] = predictions.to_matrix()
    return probabilities, Targets.from_matrix(is_predicted, targets.classes, targets.multilabel)


def compute_reliability_curve(
    confidence: np.ndarray, correct: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The row count, mean confidence and accuracy of each nonempty equal-width confidence bin."""
    bins = np.minimum(confidence * _RELIABILITY_BIN_COUNT, _RELIABILITY_BIN_COUNT - 1).astype(int)
    is_nonempty = np.bincount(bins) > 0
    row_counts, confidence_sums, correct_counts = (
        np.bincount(bins, weights)[is_nonempty]
        for weights in (None, confidence, correct.astype(float))
    )
    return row_counts, confidence_sums / row_counts, correct_counts / row_counts


def compute_calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """The expected calibration error (ECE)."""
    row_counts, mean_confidence, accuracy = compute_reliability_curve(confidence, correct)
    return float((row_counts * np.abs(mean_confidence - accuracy)).sum() / max(1, row_counts.sum()))


def _fit_label_offsets(
    logits: np.ndarray, indicators: np.ndarray, shared_offset: float
) -> np.ndarray:
    """Newton's method, with a unit Gaussian prior centered on `shared_offset`."""
    offsets = np.full(indicators.shape[1], shared_offset, np.float32)
    for _ in range(_OFFSET_NEWTON_ITERATIONS):
        probabilities = sigmoid(logits + offsets)
        gradient = (probabilities - indicators).sum(axis=0) + offsets - shared_offset
        curvature = (probabilities * (1 - probabilities)).sum(axis=0) + 1
        offsets -= np.clip(gradient / curvature, -1, 1)
    return offsets.astype(np.float64)


def _fit_label_thresholds(
    probabilities: np.ndarray, indicators: np.ndarray, at_least_one: bool
) -> np.ndarray:
    """The thresholds that maximize micro F1, shrunk toward a shared threshold for rare labels."""
    bin_count, class_count = len(_THRESHOLD_GRID) + 1, indicators.shape[1]
    bins = np.searchsorted(_THRESHOLD_GRID, probabilities, side="right")
    if at_least_one:
        bins[np.arange(len(bins)), probabilities.argmax(axis=1)] = bin_count - 1
    flat_bins = bins * class_count + np.arange(class_count)

    def count_above_thresholds(indices: np.ndarray) -> np.ndarray:
        histogram = np.bincount(indices, minlength=bin_count * class_count).reshape(bin_count, -1)
        return histogram[::-1].cumsum(axis=0)[-2::-1]  # Shape (threshold_count, class_count)

    true_positives = count_above_thresholds(flat_bins[indicators])
    predicted_counts = count_above_thresholds(flat_bins.ravel())
    actual_counts = indicators.sum(axis=0)
    label_counts = predicted_counts.sum(axis=1) + actual_counts.sum()
    f1 = 2 * true_positives.sum(axis=1) / np.maximum(label_counts, 1)
    penalties = _THRESHOLD_TIE_PENALTY * np.abs(_THRESHOLD_GRID - _DEFAULT_THRESHOLD)
    shared_threshold = _THRESHOLD_GRID[(f1 - penalties).argmax()]
    # A prediction raises micro F1 if its precision exceeds F1 / 2 (Lipton et al. 2014).
    penalties = _THRESHOLD_TIE_PENALTY * np.abs(_THRESHOLD_GRID - shared_threshold)
    gains = true_positives - predicted_counts * f1.max() / 2 - penalties[:, None]
    deviations = _THRESHOLD_GRID[gains.argmax(axis=0)] - shared_threshold
    weights = actual_counts / (actual_counts + _THRESHOLD_PRIOR_ROWS)
    return np.asarray(shared_threshold + weights * deviations)


def _fit_weighted_calibration(
    initial: Calibration, scores: np.ndarray, targets: Targets, class_weights: np.ndarray
) -> Calibration:
    """Fits the unweighted posterior, and adds each class's log weight to its logit (Elkan 2001).

    Weighting the training loss barely changes a model that separates its training rows, and a
    weighted held-out loss would depend on the few rows of a rare class.
    """
    slope, offsets = _fit_posterior(scores, targets, initial.prior)
    calibration = replace(initial, slope=slope, offsets=offsets + np.log(class_weights))
    if initial.multilabel:
        # Thresholds tuned for micro F1 on the weighted probabilities would undo the weights.
        unweighted = sigmoid(scores * slope + offsets)
        thresholds = _fit_label_thresholds(unweighted, targets.to_matrix(), initial.at_least_one)
        return replace(calibration, thresholds=thresholds)
    # The balanced prior is uniform; the tie goes to the most frequent class.
    prior = initial.prior * class_weights / (initial.prior @ class_weights)
    return replace(calibration, prior=prior + _PRIOR_TIE_BREAK_WEIGHT * (initial.prior - prior))


def _fit_posterior(
    scores: np.ndarray, targets: Targets, prior: np.ndarray
) -> tuple[float, np.ndarray]:
    """The slope and offsets of the posterior under the class frequencies `prior`.

    `targets` must not be empty. It may lack classes, or have other frequencies than `prior`.
    """
    multilabel, indicators = targets.multilabel, targets.to_matrix()
    means = scores.mean(axis=0, dtype=np.float64)
    features = scores - means
    if not multilabel:
        features -= features.mean(axis=1, keepdims=True)
    scale = _LOGIT_PRIOR_STD / max(float(features.std()), _MIN_SCORE_STD)
    features *= scale
    counts = indicators.sum(axis=0)
    is_present = counts > 0
    base_logits = _convert_to_logits(counts[is_present] / len(indicators), multilabel)
    slope, offsets = 1.0, np.zeros(len(prior))
    if is_present.any():
        slope, offsets[is_present] = _maximize_posterior(
            features[:, is_present], indicators[:, is_present], base_logits, multilabel
        )
    # The likelihood ratio of an absent class has an expected value of 1 over the other rows.
    log_ratios = slope * features[:, ~is_present]
    if not multilabel:
        logits = slope * features[:, is_present] + offsets[is_present] + base_logits
        log_ratios -= np.logaddexp.reduce(logits, axis=1, keepdims=True)
    offsets[~is_present] = np.log(len(indicators)) - np.logaddexp.reduce(log_ratios, axis=0)
    return slope * scale, offsets + _convert_to_logits(prior, multilabel) - slope * scale * means


def _convert_to_logits(frequencies: np.ndarray, multilabel: bool) -> np.ndarray:
    frequencies = np.clip(frequencies, 1e-12, 1 - 1e-4)
    return np.asarray(np.log(frequencies / (1 - frequencies) if multilabel else frequencies))


def _maximize_posterior(
    features: np.ndarray, indicators: np.ndarray, base_logits: np.ndarray, multilabel: bool
) -> tuple[float, np.ndarray]:
    """Logistic regression on `slope * features + offsets + base_logits`, with Gaussian priors."""
    from scipy.optimize import minimize  # Prediction does not load SciPy.

    prior_precisions = np.append(_LOG_SLOPE_PRIOR_STD, np.full(len(base_logits), _OFFSET_PRIOR_STD))
    prior_precisions **= -2
    # Scaling each parameter by its approximate standard error makes the problem well conditioned.
    parameter_scales = (
        np.append(indicators.sum(), indicators.sum(axis=0)) + prior_precisions
    ) ** -0.5

    def compute_loss(scaled_parameters: np.ndarray) -> tuple[float, np.ndarray]:
        parameters = scaled_parameters * parameter_scales
        scaled_features = np.exp(parameters[0]) * features
        logits = scaled_features + parameters[1:] + base_logits
        probabilities = compute_probabilities(logits, multilabel)
        if multilabel:
            log_normalizers = np.logaddexp(0, logits)
        else:
            log_normalizers = logits.max(axis=1) - np.log(probabilities.max(axis=1))
        loss = (
            log_normalizers.sum() - logits[indicators].sum() + prior_precisions @ parameters**2 / 2
        )
        residuals = probabilities - indicators
        gradient = np.append((residuals * scaled_features).sum(), residuals.sum(axis=0))
        return float(loss), (gradient + prior_precisions * parameters) * parameter_scales

    bounds = [
        (-10 / parameter_scales[0], 10 / parameter_scales[0]),
        *[(None, None)] * len(base_logits),
    ]
    result = minimize(
        compute_loss, np.zeros(len(parameter_scales)), jac=True, method="L-BFGS-B", bounds=bounds
    )
    parameters = result.x * parameter_scales
    return float(np.exp(parameters[0])), parameters[1:]
