"""Classification metrics and the coverage curve."""

from typing import NamedTuple

import numpy as np

from textweave.dataset.targets import Targets


class ConfusionCounts(NamedTuple):
    """Row counts, with one entry for each class."""

    true_positives: np.ndarray
    predicted: np.ndarray  # True and false positives
    actual: np.ndarray  # True positives and false negatives

    def compute_f1(self) -> np.ndarray:
        return np.asarray(2 * self.true_positives / np.maximum(self.predicted + self.actual, 1))

    def compute_micro_f1(self) -> float:
        label_count = self.predicted.sum() + self.actual.sum()
        return float(2 * self.true_positives.sum() / max(1, label_count))

    def compute_macro_f1(self) -> float:
        """The mean F1 of the classes that occur in the targets or the predictions."""
        class_count = np.count_nonzero(self.predicted + self.actual)
        return float(self.compute_f1().sum() / max(1, class_count))


def select_correct_ids(targets: Targets, predictions: Targets) -> np.ndarray:
    """`predictions.ids`, with -1 for each false positive."""
    is_correct = (predictions.ids[:, :, None] == targets.ids[:, None, :]).any(axis=2)
    return np.where(is_correct, predictions.ids, -1)


def count_row_labels(class_ids: np.ndarray) -> np.ndarray:
    return np.asarray((class_ids >= 0).sum(axis=1))


def count_confusions(targets: Targets, predictions: Targets) -> ConfusionCounts:
    def count_classes(class_ids: np.ndarray) -> np.ndarray:
        return np.bincount(class_ids[class_ids >= 0], minlength=len(targets.classes))

    return ConfusionCounts(
        true_positives=count_classes(select_correct_ids(targets, predictions)),
        predicted=count_classes(predictions.ids),
        actual=count_classes(targets.ids),
    )


def is_exact_match(targets: Targets, predictions: Targets) -> np.ndarray:
    """For each row, whether the predicted label set equals the target label set."""
    correct_counts = count_row_labels(select_correct_ids(targets, predictions))
    has_no_false_positive = correct_counts == count_row_labels(predictions.ids)
    return np.asarray(has_no_false_positive & (correct_counts == count_row_labels(targets.ids)))


def compute_summary_scores(targets: Targets, predictions: Targets) -> dict[str, float]:
    """For multi-label data, `accuracy` is subset accuracy."""
    counts = count_confusions(targets, predictions)
    return {
        "accuracy": float(is_exact_match(targets, predictions).sum() / max(1, len(targets))),
        "macro_f1": counts.compute_macro_f1(),
        "micro_f1": counts.compute_micro_f1(),
        "rows": len(targets),
    }


def compute_confidence_and_correctness(
    targets: Targets, predictions: Targets, probabilities: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The probability of each predicted label, and whether that label is correct."""
    is_predicted = predictions.ids >= 0
    confidence = np.take_along_axis(probabilities, predictions.ids, axis=1)[is_predicted]
    is_correct = select_correct_ids(targets, predictions)[is_predicted] >= 0
    return confidence.astype(np.float32), is_correct


def compute_coverage_curve(confidence: np.ndarray, correct: np.ndarray) -> tuple[np.ndarray, ...]:
    """Descending thresholds, with the counts of retained and of correct retained predictions."""
    negated_thresholds, indices = np.unique(-confidence, return_inverse=True)
    retained_counts = np.bincount(indices).cumsum()
    return -negated_thresholds, retained_counts, np.bincount(indices, correct).cumsum()


def get_main_metric(multilabel: bool) -> str:
    return "micro_f1" if multilabel else "accuracy"
