"""Each labeled row's class probabilities, from models and neighbors that did not use its label.

A strongly regularized model, which is more robust to label noise, is fitted first. The default
model is then fitted without the rows of highest error score, and the two are averaged.
"""

from dataclasses import replace

import numpy as np

from textweave.classifier.pipeline import FittedPipeline
from textweave.classifier.training import fit_pipeline
from textweave.dataset.folds import FOLD_COUNT, SLOW_MODEL_FOLD_COUNT, assign_folds
from textweave.dataset.sharding import ShardedDataset
from textweave.dataset.targets import Targets
from textweave.graph.doc_doc import normalize_row_sums
from textweave.graph.neighbors import find_approximate_neighbors
from textweave.metrics.calibration import ClassScores
from textweave.models.base import TrainingConfig
from textweave.models.options import Options
from textweave.models.registry import get_model

_MAX_EXCLUDED_FRACTION = 0.04  # Of the labeled rows, in the second fit
_NEIGHBOR_COUNT = 10
_NEIGHBOR_WEIGHT = 0.04  # Of the neighbors' labels in the final probabilities
_SMALL_DATA_FOLD_COUNT = 10
_MAX_SMALL_DATA_SCORES = 200_000  # Rows times classes


def estimate_label_probabilities(
    config: TrainingConfig[Options], dataset: ShardedDataset, embeddings: np.ndarray
) -> tuple[np.ndarray, FittedPipeline, FittedPipeline]:
    """The probabilities, the regularized pipeline, and the default pipeline.

    The only row of a class cannot be held out, so both models assign it its own label.
    """
    targets = dataset.gather().select_labeled().targets
    regularized_options = get_model(config.model).regularize_options(config.options)
    regularized_probabilities, regularized_pipeline = _predict_out_of_fold(
        replace(config, options=regularized_options), dataset, np.ones(len(targets), bool)
    )
    error_scores = compute_label_error_scores(regularized_probabilities, targets)
    threshold = max(0.5, np.quantile(error_scores, 1 - _MAX_EXCLUDED_FRACTION, method="higher"))
    default_probabilities, default_pipeline = _predict_out_of_fold(
        replace(config, seed=config.seed + 1), dataset, error_scores <= threshold
    )
    probabilities = np.sqrt(regularized_probabilities * default_probabilities)
    if not targets.multilabel:
        probabilities /= probabilities.sum(axis=1, keepdims=True)
    adjacency = normalize_row_sums(find_approximate_neighbors(embeddings, _NEIGHBOR_COUNT))
    neighbor_labels = adjacency.matmul(targets.to_matrix().astype(np.float32))
    probabilities = probabilities + _NEIGHBOR_WEIGHT * (neighbor_labels - probabilities)
    return probabilities, regularized_pipeline, default_pipeline


def compute_label_error_scores(probabilities: np.ndarray, targets: Targets) -> np.ndarray:
    """One minus the probability of a row's label; for multi-label data, the largest class error."""
    return np.asarray(np.abs(probabilities - targets.to_matrix()).max(axis=1))


def _predict_out_of_fold(
    config: TrainingConfig[Options], dataset: ShardedDataset, is_included: np.ndarray
) -> tuple[np.ndarray, FittedPipeline]:
    all_rows = dataset.gather()
    labeled_rows = all_rows.select_labeled()
    included, excluded = np.flatnonzero(is_included), np.flatnonzero(~is_included)
    rows = labeled_rows.take(included)
    fold_count = _select_fold_count(config, rows.targets)
    folds = assign_folds(rows.group_ids, rows.targets, fold_count, config.seed)
    rows = replace(rows, folds=folds).append_unlabeled(all_rows.select(all_rows.weights == 0).texts)
    result = fit_pipeline(config, dataset.replace_rows(rows))
    pipeline, scores = result.pipeline, result.fit_result.held_out_scores
    probabilities = labeled_rows.targets.to_matrix().astype(np.float64)
    probabilities[included[folds >= 0]] = pipeline.calibration.predict_proba(
        ClassScores(scores=scores, is_known=np.ones(len(scores), bool))
    )
    probabilities[excluded] = pipeline.predict_proba(labeled_rows.take(excluded).texts)
    return probabilities, pipeline


def _select_fold_count(config: TrainingConfig[Options], targets: Targets) -> int:
    if not get_model(config.model).refits_cheaply:
        return SLOW_MODEL_FOLD_COUNT
    is_small = len(targets) * len(targets.classes) <= _MAX_SMALL_DATA_SCORES
    return _SMALL_DATA_FOLD_COUNT if is_small else FOLD_COUNT
