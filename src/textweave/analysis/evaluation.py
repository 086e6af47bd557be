"""A model's scores on labeled texts, with 95% confidence intervals."""

from collections import Counter
from typing import Any

import numpy as np

from textweave.classifier.pipeline import FittedPipeline, ModelSource, resolve_model
from textweave.dataset.dataset import Dataset
from textweave.dataset.labels import encode_with_unseen_labels, split_labeled_rows
from textweave.dataset.targets import Targets
from textweave.metrics.calibration import compute_calibration_error
from textweave.metrics.intervals import compute_f1_intervals, compute_wilson_interval
from textweave.metrics.precision import is_retained
from textweave.metrics.scores import (
    compute_confidence_and_correctness,
    compute_summary_scores,
    count_confusions,
)
from textweave.runtime.errors import TextweaveError
from textweave.runtime.progress import logger

type JsonObject = dict[str, Any]  # Heterogeneous values, as the `json` module reads and writes


def evaluate(
    model: ModelSource,
    texts: object,
    labels: object,
    *,
    precision: float | None = None,
    min_confidence: float = 0.0,
) -> JsonObject:
    """Score a model on labeled texts. A label that training never saw counts as an error.

    Parameters
    ----------
    model : TextClassifier, str or path
        A fitted classifier, or a saved model's directory.
    texts : array-like of str
        The texts, or a data frame with the model's text columns.
    labels : array-like
        The true labels. Unlabeled rows are skipped.
    precision : float, optional
        Also score the predictions that are retained at this target precision.
    min_confidence : float, default=0
        Also score the predictions that are retained at this threshold.

    Returns
    -------
    dict
        `accuracy`, `macro_f1` and `micro_f1` as fractions, their 95% `intervals`, `rows`,
        `calibration_error`, `per_class`, `confusions` and `unseen_labels`, over all labeled rows.
        With `precision` or `min_confidence`, `selective` describes the retained predictions.

    Raises
    ------
    TextweaveError
        If the model cannot be loaded, or no row has a label.
    """
    with resolve_model(model) as pipeline:
        threshold = pipeline.resolve_min_confidence(precision, min_confidence)
        rows = encode_test_rows(pipeline, texts, labels)
        probabilities = pipeline.predict_proba(rows.texts)
        scores = score_probabilities(pipeline, rows.targets, probabilities)
        if precision is not None or min_confidence:
            scores["selective"] = _score_retained(pipeline, rows.targets, probabilities, threshold)
        return scores


def encode_test_rows(pipeline: FittedPipeline, texts: object, labels: object) -> Dataset:
    """The labeled rows, encoded by the pipeline's classes followed by any unseen labels."""
    labeled_texts, row_labels, unlabeled = split_labeled_rows(pipeline.to_texts(texts), labels)
    if not labeled_texts:
        raise TextweaveError(f"None of the {len(unlabeled):,} rows has a label to score against.")
    if unlabeled:
        logger.info(f"{len(unlabeled):,} unlabeled rows are not scored.")
    targets = encode_with_unseen_labels(row_labels, pipeline.classes, pipeline.multilabel)
    return Dataset.from_targets(labeled_texts, targets)


def score_probabilities(
    pipeline: FittedPipeline, targets: Targets, probabilities: np.ndarray
) -> JsonObject:
    predicted = pipeline.select_targets(probabilities)
    scores = compute_summary_scores(targets, predicted)
    if unseen_labels := targets.classes[len(pipeline.classes) :]:
        logger.warning(f"Labels that training never saw count as errors: {unseen_labels!r:.300}.")
    return {
        **scores,
        "intervals": {
            "accuracy": compute_wilson_interval(scores["accuracy"] * len(targets), len(targets)),
            **compute_f1_intervals(targets, predicted),
        },
        "calibration_error": compute_calibration_error(
            *compute_confidence_and_correctness(targets, predicted, probabilities)
        ),
        "per_class": _score_classes(targets, predicted),
        "confusions": _list_confusions(targets, predicted),
        "unseen_labels": unseen_labels,
    }


def _score_retained(
    pipeline: FittedPipeline, targets: Targets, probabilities: np.ndarray, min_confidence: float
) -> JsonObject:
    """`coverage` counts rows that are not blank; `precision` counts predicted labels."""
    blank_count = pipeline.select_labels(probabilities, min_confidence).labels.count(None)
    row_count = len(targets) - blank_count
    predicted = pipeline.select_targets(probabilities)
    confidence, correct = compute_confidence_and_correctness(targets, predicted, probabilities)
    correct = correct[is_retained(confidence, min_confidence)]
    return {
        "min_confidence": min_confidence,
        "rows": row_count,
        "coverage": row_count / len(targets),
        "validation_coverage": pipeline.validation.compute_coverage(min_confidence),
        "precision": float(correct.mean()) if len(correct) else None,
        "precision_interval": compute_wilson_interval(int(correct.sum()), len(correct)),
    }


def _score_classes(targets: Targets, predicted: Targets) -> list[JsonObject]:
    counts = count_confusions(targets, predicted)
    columns = (column.tolist() for column in (*counts, counts.compute_f1()))
    return [
        {
            "label": label,
            "precision": true_positives / max(predicted_count, 1),
            "recall": true_positives / max(support, 1),
            "f1": f1,
            "rows": support,
            "precision_interval": compute_wilson_interval(true_positives, predicted_count),
            "recall_interval": compute_wilson_interval(true_positives, support),
        }
        for label, true_positives, predicted_count, support, f1 in zip(
            targets.classes, *columns, strict=True
        )
        if predicted_count or support
    ]


def _list_confusions(targets: Targets, predicted: Targets) -> list[JsonObject]:
    """Pairs of a false negative and a false positive in one row, by descending frequency."""
    pair_counts = Counter(
        (false_negative, false_positive)
        for true_ids, predicted_ids in zip(
            targets.ids.tolist(), predicted.ids.tolist(), strict=True
        )
        if true_ids != predicted_ids
        for false_negative in set(true_ids) - {*predicted_ids, -1}
        for false_positive in set(predicted_ids) - {*true_ids, -1}
    )
    classes = targets.classes
    return [
        {"label": classes[false_negative], "predicted": classes[false_positive], "rows": row_count}
        for (false_negative, false_positive), row_count in pair_counts.most_common()
    ]
