"""An offline HTML report on a model's performance on labeled rows."""

from os import PathLike

import numpy as np

from textweave.analysis.evaluation import JsonObject, encode_test_rows, score_probabilities
from textweave.analysis.exploration import project_texts, sample_rows
from textweave.classifier.explanation import explain
from textweave.classifier.pipeline import FittedPipeline, ModelSource, resolve_model
from textweave.dataset.dataset import Dataset
from textweave.dataset.targets import Targets
from textweave.metrics.scores import compute_confidence_and_correctness
from textweave.report import figures
from textweave.report.graph_page import render_report_viewer
from textweave.report.page import render_page, save_text
from textweave.runtime.progress import report_progress

_MAX_PROJECTED_ROWS = 2000  # Bounds the time of t-SNE
_MAX_LISTED_ERRORS = 8
_MAX_EXCERPT_CHARACTERS = 600


def save_report(
    model: ModelSource, texts: object, labels: object, path: str | PathLike[str], title: str = ""
) -> None:
    """Write an offline HTML report. It quotes some of the texts.

    Parameters
    ----------
    model : TextClassifier, str or path
        A fitted classifier, or a saved model's directory.
    texts : array-like of str
        The texts, or a data frame with the model's text columns.
    labels : array-like
        The true labels. Unlabeled rows are skipped.
    path : str or path
        The file to write.
    title : str, optional
        The page's heading.

    Raises
    ------
    TextweaveError
        If the model cannot be loaded, or no row has a label.
    """
    with resolve_model(model) as pipeline:
        html = _render_report(pipeline, encode_test_rows(pipeline, texts, labels), title)
    save_text(path, html)


def _render_report(pipeline: FittedPipeline, rows: Dataset, title: str) -> str:
    probabilities = pipeline.predict_proba(rows.texts)
    scores = score_probabilities(pipeline, rows.targets, probabilities)
    predicted = pipeline.select_targets(probabilities)
    confidence, correct = compute_confidence_and_correctness(rows.targets, predicted, probabilities)
    indices = sample_rows(rows.targets, _MAX_PROJECTED_ROWS)
    sample = rows.take(indices)
    points = project_texts(pipeline, sample.texts)
    return render_page(
        "model.html",
        {
            "projection": figures.plot_projection(
                points, sample.texts, sample.targets, predicted.take(indices)
            ),
            "matrix": figures.plot_confusion_matrix(scores),
            "calibration": figures.plot_calibration(confidence, correct),
            "coverage": figures.plot_coverage(confidence, correct),
            "training": figures.plot_losses(pipeline.history),
            "attention": figures.plot_attention(pipeline.history),
        },
        title=title or "Model report",
        model=pipeline,
        scores=scores,
        projected_row_count=len(indices),
        max_matrix_classes=figures.MAX_MATRIX_CLASSES,
        graph_viewer=render_report_viewer(pipeline, rows.texts, rows.targets, predicted, indices),
        errors=_list_errors(pipeline, rows, predicted, probabilities),
    )


def _list_errors(
    pipeline: FittedPipeline, rows: Dataset, predicted: Targets, probabilities: np.ndarray
) -> list[JsonObject]:
    """The false positives of highest confidence, with their explanations."""
    report_progress("Explaining errors")
    is_true_class = rows.targets.to_matrix()[:, : len(pipeline.classes)]
    error_probabilities = probabilities * (predicted.to_matrix() & ~is_true_class)
    confidence = error_probabilities.max(axis=1)
    error_count = min(_MAX_LISTED_ERRORS, np.count_nonzero(confidence))
    errors = []
    for index in np.argsort(-confidence, kind="stable")[:error_count]:
        predicted_label = pipeline.classes[error_probabilities[index].argmax()]
        true_labels = [rows.targets.classes[i] for i in rows.targets.ids[index] if i >= 0]
        explanation = explain(pipeline, rows.texts[index], predicted_label)
        errors.append(
            {
                "label": ", ".join(map(str, true_labels)) or "none",
                "predicted": predicted_label,
                "confidence": confidence[index],
                "html": explanation.highlighted_html(_MAX_EXCERPT_CHARACTERS),
            }
        )
    return errors
