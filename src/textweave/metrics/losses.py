"""Link functions, cross-entropy and Platt scaling.

`softmax` and `sigmoid` do not use `scipy.special`, so that prediction does not import SciPy.
"""

import numpy as np

from textweave.dataset.targets import Targets

_MAX_NEWTON_ITERATIONS = 40
_HESSIAN_DAMPING = 1e-4  # Keeps the Hessian invertible when the offset is not fitted
_MIN_INITIAL_STD = 0.1  # Bounds the initial slope for nearly constant scores
_MIN_SLOPE = 1e-3  # A positive slope preserves the order of the classes.
_MAX_OFFSET_STEP = 3  # Logits
_SLOPE_TOLERANCE = 3e-3  # Relative
_OFFSET_TOLERANCE = 1e-2  # Logits


def softmax(logits: np.ndarray) -> np.ndarray:
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(exponentials / exponentials.sum(axis=1, keepdims=True))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def compute_probabilities(logits: np.ndarray, multilabel: bool) -> np.ndarray:
    return sigmoid(logits) if multilabel else softmax(logits)


def compute_log_odds(scores: np.ndarray, class_index: int, multilabel: bool) -> np.ndarray:
    """The one-versus-rest log-odds of one class, for each row."""
    if multilabel:
        return scores[:, class_index]
    other_scores = np.delete(scores, class_index, axis=1)
    return np.asarray(scores[:, class_index] - np.logaddexp.reduce(other_scores, axis=1))


def compute_log_losses(logits: np.ndarray, targets: Targets) -> np.ndarray:
    """The cross-entropy of each row."""
    if targets.multilabel:
        return np.asarray((np.logaddexp(0, logits) - logits * targets.to_matrix()).mean(axis=1))
    shifted = logits - logits.max(axis=1, keepdims=True)
    target_logits = np.take_along_axis(shifted, targets.ids, axis=1)[:, 0]
    return np.asarray(np.log(np.exp(shifted).sum(axis=1)) - target_logits)


def fit_platt_scaling(scores: np.ndarray, targets: Targets) -> tuple[float, float]:
    """The maximum-likelihood slope and offset from scores to logits, by Newton's method.

    Label smoothing of 1 / (n + 2) keeps the slope finite for separable rows. Softmax is invariant
    to the offset, so it is 0 for single-label data.
    """
    if not len(scores):
        return 1.0, 0.0
    smoothed_targets = targets.to_matrix().astype(np.float32)
    smoothing = 1 / (len(scores) + 2)
    smoothed_targets += smoothing * (smoothed_targets.mean() - smoothed_targets)
    slope, offset = 1 / max(float(scores.std()), _MIN_INITIAL_STD), 0.0
    for _ in range(_MAX_NEWTON_ITERATIONS):
        probabilities = compute_probabilities(scores * slope + offset, targets.multilabel)
        step = _compute_newton_step(scores, probabilities, smoothed_targets, targets.multilabel)
        # One step at most halves or triples the slope.
        max_slope_step = slope * (0.5 if step[0] > 0 else 2)
        step /= max(1, abs(step[0]) / max_slope_step, abs(step[1]) / _MAX_OFFSET_STEP)
        slope, offset = slope - float(step[0]), offset - float(step[1])
        if abs(step[0]) < _SLOPE_TOLERANCE * slope and abs(step[1]) < _OFFSET_TOLERANCE:
            break
    return max(slope, _MIN_SLOPE), offset


def compute_calibrated_losses(scores: np.ndarray, targets: Targets) -> np.ndarray:
    """The cross-entropy of each row after Platt scaling."""
    slope, offset = fit_platt_scaling(scores, targets)
    return compute_log_losses(scores * slope + offset, targets)


def _compute_newton_step(
    scores: np.ndarray, probabilities: np.ndarray, targets: np.ndarray, multilabel: bool
) -> np.ndarray:
    """The step to subtract from (slope, offset)."""
    residuals = probabilities - targets
    gradient, hessian = np.zeros(2), np.zeros((2, 2))
    gradient[0] = (residuals * scores).sum()
    if multilabel:
        variances = probabilities * (1 - probabilities)
        gradient[1] = residuals.sum()
        hessian[0, 0] = (variances * scores * scores).sum()
        hessian[0, 1] = hessian[1, 0] = (variances * scores).sum()
        hessian[1, 1] = variances.sum()
    else:
        centered = scores - (probabilities * scores).sum(axis=1, keepdims=True)
        hessian[0, 0] = (probabilities * centered * centered).sum()
    return np.linalg.solve(hessian + _HESSIAN_DAMPING * np.eye(2), gradient)
