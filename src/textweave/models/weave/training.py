"""Fits `weave` on shards, which stay on their workers.

1. `fit_vectorizer` counts each shard's terms, and fits the vocabularies and word embeddings.
2. `WeaveVectorizer.transform` converts the counts to features.
3. `LinearSolver` cross-validates the hyperparameter candidates, and fits the best one.
"""

from dataclasses import replace

import numpy as np

from textweave.dataset.dataset import Dataset
from textweave.dataset.sharding import ShardedDataset
from textweave.dataset.targets import compute_balanced_weights
from textweave.linear.features import Coefficients, FeatureShard
from textweave.linear.solver import Hyperparameters, LinearSolver
from textweave.metrics.selection import ModelSelector
from textweave.models.base import FitResult, HistoryRecord
from textweave.models.weave.encoder_features import FrozenEncoder
from textweave.models.weave.label_propagation import (
    build_document_graphs,
    cross_validate_with_propagation,
    fit_with_propagation,
)
from textweave.models.weave.options import (
    CLASS_BALANCE_EXPONENT,
    WeaveOptions,
    create_few_label_hyperparameters,
    has_few_labels,
    list_candidate_hyperparameters,
)
from textweave.models.weave.predictor import WeavePredictor
from textweave.models.weave.vectorizer import TextCounts, WeaveVectorizer, fit_vectorizer

_DEFAULT_EMBEDDING_SIZE = 96  # Eigenvectors of the word graph
_FEW_LABEL_EMBEDDING_SIZE = 192  # Eigenvectors of the word graph
_MIN_UNLABELED_ROWS = 100  # For label propagation
_MAX_CACHED_DENSE_SHARDS = 5  # With more shards, dense features are recomputed to save memory.


def fit_shards(
    dataset: ShardedDataset, options: WeaveOptions, seed: int, encoder: FrozenEncoder | None
) -> FitResult:
    if not options.state_size:
        size = _FEW_LABEL_EMBEDDING_SIZE if _is_few_shot(dataset) else _DEFAULT_EMBEDDING_SIZE
        options = replace(options, state_size=size)
    vectorizer, solver = _vectorize_dataset(dataset, options, seed, encoder)
    coefficients, scores, history = _select_and_fit(solver, dataset, options)
    is_public = np.isin(vectorizer.words.keys, dataset.public_word_keys)
    vectorizer = replace(vectorizer, spellings=vectorizer.spellings.keep_spellings(is_public))
    predictor = WeavePredictor(vectorizer=vectorizer, coefficients=coefficients)
    return FitResult(predictor=predictor, held_out_scores=scores, history=history)


def _vectorize_dataset(
    dataset: ShardedDataset, options: WeaveOptions, seed: int, encoder: FrozenEncoder | None
) -> tuple[WeaveVectorizer, LinearSolver]:
    """The fitted vectorizer, and a solver that holds the vectorized rows."""
    executor, held_out = dataset.executor, dataset.held_out
    vectorizer, counts = fit_vectorizer(dataset, options, seed, encoder)
    is_rebalanced = dataset.class_weights is None and not dataset.multilabel
    exponent = CLASS_BALANCE_EXPONENT if is_rebalanced else 0
    class_weights = compute_balanced_weights(dataset.class_counts) ** exponent
    cache_dense = len(dataset.shards) <= _MAX_CACHED_DENSE_SHARDS
    arguments = (executor.broadcast(vectorizer), class_weights, cache_dense)
    shards = executor.map_pairs(_vectorize_shard, dataset.shards, counts, *arguments)
    del counts  # Frees their memory before the layout is built
    layout = vectorizer.build_layout()
    held_out_features = vectorizer.transform(vectorizer.count_texts(held_out.texts))
    return vectorizer, LinearSolver(
        executor=executor,
        shards=shards,
        held_out=FeatureShard.from_dataset(held_out, held_out_features),
        layout=layout,
        layout_future=executor.broadcast(layout),
        seed=seed,
        tolerance=options.tolerance,
    )


def _vectorize_shard(
    shard: Dataset,
    counts: TextCounts,
    vectorizer: WeaveVectorizer,
    class_weights: np.ndarray,
    cache_dense: bool,
) -> FeatureShard:
    features = vectorizer.transform(counts, cache_dense)._replace(oov_words=None, oov_subwords=None)
    weights = shard.weights * shard.targets.compute_row_weights(class_weights)
    return FeatureShard.from_dataset(replace(shard, weights=weights), features)


def _select_and_fit(
    solver: LinearSolver, dataset: ShardedDataset, options: WeaveOptions
) -> tuple[Coefficients, np.ndarray, list[HistoryRecord]]:
    """The final coefficients, the held-out scores, and a record of each candidate.

    A few-shot fit always uses label propagation. With more labels, validation decides.
    """
    targets = solver.held_out.targets
    selector = ModelSelector.from_targets(targets, dataset.held_out.group_ids)
    history: list[HistoryRecord] = []

    def add_candidate(candidate: Hyperparameters, scores: np.ndarray, *, propagates: bool) -> None:
        loss = selector.add_candidate((candidate, propagates), scores, targets)
        record = {"cost": candidate.cost, **candidate.channel_scales}
        history.append(record | {"spread": propagates, "validation_loss": loss})

    has_encoder = "encoder" in solver.layout.dense_channel_sizes
    if _is_few_shot(dataset) or (has_encoder and has_few_labels(dataset.class_counts)):
        candidates = [create_few_label_hyperparameters(options)]
    else:
        candidates = solver.limit_candidates(list_candidate_hyperparameters(options, has_encoder))
    # Propagation assigns a class to every row, which is wrong if some labeled rows have none.
    can_propagate = (
        options.neighbours > 0 and _is_mostly_unlabeled(dataset) and not dataset.no_class_count
    )
    if not (can_propagate and _is_few_shot(dataset)):
        for candidate, scores in zip(candidates, solver.cross_validate(candidates), strict=True):
            add_candidate(candidate, scores, propagates=False)
    if can_propagate:
        graphs = build_document_graphs(solver, options.neighbours)
        candidate = selector.best[0] if selector.best else candidates[0]
        scores = cross_validate_with_propagation(solver, graphs, candidate)
        add_candidate(candidate, scores, propagates=True)
    best, propagates = selector.best
    coefficients = fit_with_propagation(solver, graphs, best) if propagates else solver.fit(best)
    return coefficients, selector.scores, history


def _is_mostly_unlabeled(dataset: ShardedDataset) -> bool:
    return dataset.unlabeled_count >= max(dataset.labeled_count, _MIN_UNLABELED_ROWS)


def _is_few_shot(dataset: ShardedDataset) -> bool:
    return _is_mostly_unlabeled(dataset) and has_few_labels(dataset.class_counts)
