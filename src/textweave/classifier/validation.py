"""Calibration on the held-out rows, and the validation scores that they give."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from textweave.dataset.folds import renumber_groups
from textweave.dataset.sharding import ShardedDataset
from textweave.dataset.targets import Label, Targets
from textweave.metrics.calibration import (
    Calibration,
    create_identity_calibration,
    fit_calibration,
    fit_score_transform,
    predict_cross_fitted,
)
from textweave.metrics.precision import is_retained, select_threshold
from textweave.metrics.scores import compute_confidence_and_correctness, compute_summary_scores
from textweave.runtime.progress import logger
from textweave.runtime.schema import Stored, Validated
from textweave.serialization.checks import check_array, ensure

_MAX_LISTED_CLASSES = 10
_METRICS = ("accuracy", "macro_f1", "micro_f1")


@dataclass(frozen=True)
class Validation(Validated):
    """Scores on held-out rows, with the confidence, correctness and group of each prediction.

    Without held-out rows, `scores` has only `rows`. Version-1 models have no `group_ids`.
    """

    method: Annotated[str, Stored("method")]
    scores: Annotated[dict[str, float], Stored("scores")]
    confidence: Annotated[np.ndarray, Stored("confidence")]
    correct: Annotated[np.ndarray, Stored("correct")]
    group_ids: Annotated[np.ndarray | None, Stored("group_ids")] = None

    def validate(self) -> None:
        ensure("rows" in self.scores, "scores has no row count")
        check_array(self.confidence, np.float32, None)
        check_array(self.correct, np.bool_, len(self.confidence))
        if self.group_ids is not None:
            check_array(self.group_ids, np.int32, len(self.confidence))
            ensure(bool((self.group_ids >= 0).all()), "group_ids has a negative value")

    def get_scores(self) -> dict[str, float]:
        """`scores`, with NaN for each metric if no row was held out."""
        if self.scores["rows"]:
            return self.scores
        return {**dict.fromkeys(_METRICS, math.nan), "rows": 0}

    def select_threshold(self, precision: float) -> float:
        """The lowest threshold at which `precision` holds on new rows in at least 9 of 10 fits."""
        return select_threshold(self.confidence, self.correct, self.group_ids, precision)

    def compute_coverage(self, min_confidence: float) -> float:
        """The fraction of the validation predictions that `min_confidence` retains."""
        return float(is_retained(self.confidence, min_confidence).sum() / max(1, len(self.correct)))


def calibrate_scores(
    dataset: ShardedDataset, scores: np.ndarray, is_balanced: bool
) -> tuple[Calibration, Validation, Targets]:
    """From the scores of `dataset.held_out`: a calibration, its validation, and the predictions."""
    targets, group_ids = dataset.held_out.targets, renumber_groups(dataset.held_out.group_ids)
    class_weights = dataset.class_weights
    if class_weights is not None and is_balanced and dataset.multilabel:
        # Labels do not compete, so suppressing a frequent one would not help a rare one.
        class_weights = np.maximum(class_weights, 1)
    identity = create_identity_calibration(
        dataset.class_counts, dataset.labeled_count, dataset.no_class_count, dataset.multilabel
    )
    initial = fit_score_transform(identity, scores, targets)
    probabilities, predicted = predict_cross_fitted(
        initial, scores, targets, group_ids, class_weights
    )
    confidence, correct = compute_confidence_and_correctness(targets, predicted, probabilities)
    validation = Validation(
        method=_describe_method(dataset),
        scores=compute_summary_scores(targets, predicted) if len(targets) else {"rows": 0},
        confidence=confidence,
        correct=correct,
        group_ids=group_ids.repeat((predicted.ids >= 0).sum(axis=1)),
    )
    return fit_calibration(initial, scores, targets, class_weights), validation, predicted


def warn_about_unpredicted_classes(dataset: ShardedDataset, predicted: Targets) -> None:
    if not len(dataset.held_out):
        logger.warning(
            "No row can be held out for validation and calibration, because "
            f"{_explain_missing_validation(dataset)}, or pass `validation`."
        )
        return
    is_unpredicted = predicted.count_classes() == 0
    is_held_out = dataset.held_out.targets.count_classes() > 0
    weighting = ", or train with `class_weight='balanced'`" if dataset.class_weights is None else ""
    grouping = "" if dataset.has_validation_set else ", in at least 2 groups if `groups` is set"
    for mask, detail, remedy in (
        (is_held_out, "", weighting),
        (~is_held_out, " (no held-out row)", grouping),
    ):
        if classes := [dataset.classes[index] for index in np.flatnonzero(is_unpredicted & mask)]:
            logger.warning(
                f"Validation never predicted {_format_classes(classes)}{detail}. "
                f"Label more rows of {'this class' if len(classes) == 1 else 'these classes'}"
                f"{remedy}."
            )


def _describe_method(dataset: ShardedDataset) -> str:
    if dataset.has_validation_set:
        return "your validation set"
    return "out of fold" if dataset.held_out.folds.max(initial=0) > 0 else "held out"


def _explain_missing_validation(dataset: ShardedDataset) -> str:
    if dataset.class_counts.max() < 2:
        return "every class has only one row. Label more rows"
    return (
        "the rows of each class are all in one group. Rows that have the same `groups` value, "
        "or are near-duplicates, form a group. Give each class at least 2 groups"
    )


def _format_classes(classes: list[Label]) -> str:
    names = ", ".join(f"{label!r:.60}" for label in classes[:_MAX_LISTED_CLASSES])
    omitted_count = len(classes) - _MAX_LISTED_CLASSES
    return f"{names} and {omitted_count:,} more" if omitted_count > 0 else names
