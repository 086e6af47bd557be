"""Semi-supervised training by label propagation on each shard's nearest-neighbor graph.

    F <- 0.6 N F + 0.4 F0

N is the normalized adjacency matrix, and F0 is an initial classifier's class distribution. Each
unlabeled row gets its most probable class as a pseudo-label of small weight, and the classifier
is fitted again.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from textweave.dataset.targets import Targets, compute_balanced_weights
from textweave.graph.neighbors import compute_lsa_embeddings, find_approximate_neighbors
from textweave.graph.normalization import normalize_symmetric
from textweave.linalg.csr import CsrMatrix
from textweave.linear.features import (
    Coefficients,
    FeatureLayout,
    FeatureShard,
    expand_binary_scores,
)
from textweave.linear.solver import NO_HELD_OUT_FOLD, Hyperparameters, LinearSolver
from textweave.metrics.losses import softmax
from textweave.models.weave.options import CLASS_BALANCE_EXPONENT
from textweave.runtime.executor import Future
from textweave.runtime.progress import report_progress
from textweave.runtime.threads import thread_map

_NEIGHBOR_WEIGHT = 0.6  # The coefficient of N F
_ITERATION_COUNT = 10  # 0.6^10 is under 1%.
_MEAN_TOP_LOGIT = 5.0  # Scores are scaled so that the top class exceeds the mean by this much.
_ENCODER_WEIGHT = 1.5  # Norm of the encoder's vector; the LSA and graph embeddings have norm 1
_SIMILARITY_EXPONENT = 4  # Concentrates the edge weights on the nearest neighbors
_PSEUDO_LABEL_WEIGHT = 0.05  # Relative to a labeled row


def build_document_graphs(solver: LinearSolver, neighbor_count: int) -> list[Future]:
    """The normalized adjacency matrix of each shard."""
    report_progress("Linking documents")
    return solver.executor.map(
        _build_document_graph, solver.shards, solver.layout_future, neighbor_count, solver.seed
    )


def fit_with_propagation(
    solver: LinearSolver,
    graphs: Sequence[Future],
    hyperparameters: Hyperparameters,
    held_out_fold: int = NO_HELD_OUT_FOLD,
) -> Coefficients:
    """Neither classifier nor the propagation uses the labels of `held_out_fold`."""
    executor = solver.executor
    initial = executor.broadcast(solver.fit(hyperparameters, held_out_fold))
    shards = executor.map_pairs(_add_pseudo_labels, solver.shards, graphs, initial, held_out_fold)
    return replace(solver, shards=shards).fit(hyperparameters, held_out_fold)


def cross_validate_with_propagation(
    solver: LinearSolver, graphs: Sequence[Future], hyperparameters: Hyperparameters
) -> np.ndarray:
    """Out-of-fold scores of shape (held-out rows, classes)."""
    held_out = solver.held_out
    scores = np.zeros((len(held_out.folds), len(solver.scored_classes)), np.float32)

    def score_fold(fold: int) -> None:
        rows = np.flatnonzero(held_out.folds == fold)
        coefficients = fit_with_propagation(solver, graphs, hyperparameters, fold)
        scores[rows] = coefficients.compute_scores(held_out.features.take(rows))

    thread_map(score_fold, solver.folds, solver.executor.get_concurrency())
    return expand_binary_scores(scores)


def compute_initial_distribution(scores: np.ndarray, class_counts: np.ndarray) -> np.ndarray:
    """Class probabilities, with the labels' prior replaced by one estimated from `scores`.

    The labeled rows may have been sampled evenly from imbalanced classes.
    """
    mean_margin = (scores.max(axis=1) - scores.mean(axis=1)).mean()
    logits = scores * (_MEAN_TOP_LOGIT / (mean_margin + 1e-6))
    return softmax(logits + np.log((softmax(logits).mean(axis=0) + 1e-6) / (class_counts + 1)))


def _build_document_graph(
    shard: FeatureShard, layout: FeatureLayout, neighbor_count: int, seed: int
) -> CsrMatrix:
    sizes = layout.dense_channel_sizes
    boundaries = np.cumsum([sizes["graph"], sizes.get("encoder", 0)])
    graph_features, encoder_vectors, _ = np.split(shard.features.get_dense(), boundaries, axis=1)
    lsa_embeddings = compute_lsa_embeddings(shard.features.words, layout.word_count, seed)
    embeddings = np.hstack([lsa_embeddings, graph_features, _ENCODER_WEIGHT * encoder_vectors])
    similarity = find_approximate_neighbors(embeddings, neighbor_count).to_scipy(len(embeddings))
    edges = similarity.power(_SIMILARITY_EXPONENT)
    return normalize_symmetric(CsrMatrix.from_scipy(edges + edges.T))


def _add_pseudo_labels(
    shard: FeatureShard, graph: CsrMatrix, coefficients: Coefficients, held_out_fold: int
) -> FeatureShard:
    targets, is_labeled = shard.targets, shard.weights > 0
    unlabeled_rows = np.flatnonzero(~is_labeled & shard.features.words.has_known_entries())
    if not len(unlabeled_rows):
        return shard
    scores = expand_binary_scores(coefficients.compute_scores(shard.features))
    training_rows = np.flatnonzero(is_labeled & (shard.folds != held_out_fold))
    training_targets = targets.take(training_rows)
    initial = compute_initial_distribution(scores, training_targets.count_classes())
    initial[training_rows] = training_targets.to_matrix()
    probabilities = initial
    for _ in range(_ITERATION_COUNT):
        propagated = graph.matmul(probabilities)
        probabilities = _NEIGHBOR_WEIGHT * propagated + (1 - _NEIGHBOR_WEIGHT) * initial
    pseudo_labels = probabilities[unlabeled_rows].argmax(axis=1)

    indicators = targets.to_matrix()
    indicators[unlabeled_rows] = scores[unlabeled_rows] > 0 if targets.multilabel else False
    indicators[unlabeled_rows, pseudo_labels] = True
    class_counts = np.bincount(pseudo_labels, minlength=len(targets.classes))
    balanced_weights = compute_balanced_weights(class_counts)[pseudo_labels]
    weights = shard.weights.copy()
    weights[unlabeled_rows] = _PSEUDO_LABEL_WEIGHT * balanced_weights**CLASS_BALANCE_EXPONENT
    targets = Targets.from_matrix(indicators, targets.classes, targets.multilabel)
    return shard._replace(targets=targets, weights=weights)
