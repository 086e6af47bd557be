"""A one-vs-rest linear SVM on shards, with cross-validation.

`LinearSolver` splits a fit into binary problems, one for each class, fold and hyperparameter
candidate. It solves them in independent blocks of 16, one problem in each SIMD lane.

A feature's prior variance grows with its squared log-count ratio between the class and the rest
(Wang and Manning 2012), counted on the binary problem's training rows only.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, product
from math import ceil
from typing import NamedTuple

import numpy as np

from textweave.linalg.csr import CsrMatrix
from textweave.linalg.simd import LANE_COUNT, allocate_aligned
from textweave.linear.features import (
    Coefficients,
    FeatureLayout,
    Features,
    FeatureShard,
    expand_binary_scores,
    get_scored_classes,
)
from textweave.linear.kernels import accumulate_counts, run_coordinate_descent
from textweave.runtime.executor import Executor, Future
from textweave.runtime.progress import logger, report_progress
from textweave.runtime.threads import thread_map

NO_HELD_OUT_FOLD = -2  # Equals no row's fold, not even NO_FOLD, so all rows are trained on
_MAX_EPOCHS = 200
_PSEUDO_COUNT = 1.2  # For each feature; divided between the class and the rest by their sizes
_MAX_SEARCH_COST = 2_500_000  # Nonzero word features times blocks
_MIN_SEARCH_BLOCKS = 2  # A search of this size runs at any cost

# Each feature's row counts in the class and in the rest, by lane, and its sum of squared values
type _FeatureStatistics = tuple[np.ndarray, np.ndarray, np.ndarray]


class Hyperparameters(NamedTuple):
    cost: float  # The SVM's C
    channel_scales: Mapping[str, float]
    log_ratio_weight: float = 0.0  # From 0 (uniform variances) to 1 (log-count ratios only)


class BinaryProblem(NamedTuple):
    class_index: int
    held_out_fold: int
    hyperparameters: Hyperparameters


@dataclass(frozen=True, kw_only=True)
class LinearSolver:
    executor: Executor
    shards: Sequence[Future]  # Of `FeatureShard`
    held_out: FeatureShard
    layout: FeatureLayout
    layout_future: Future  # `layout`, broadcast to the workers
    seed: int
    tolerance: float  # The relative increase of the dual objective at which an epoch is the last

    @property
    def scored_classes(self) -> range:
        return get_scored_classes(self.held_out.targets)

    @property
    def folds(self) -> list[int]:
        return np.unique(self.held_out.folds).tolist()

    def fit(
        self, hyperparameters: Hyperparameters, held_out_fold: int = NO_HELD_OUT_FOLD
    ) -> Coefficients:
        """Train on every labeled row outside `held_out_fold`."""
        problems = [
            BinaryProblem(
                class_index=class_index,
                held_out_fold=held_out_fold,
                hyperparameters=hyperparameters,
            )
            for class_index in self.scored_classes
        ]
        weights = np.empty((self.layout.feature_count, len(problems)), np.float32)

        def store_block(start: int, block_weights: Future) -> None:
            used_lanes = self.executor.gather(block_weights)[:, : len(problems) - start]
            weights[:, start : start + LANE_COUNT] = used_lanes

        self._solve_blocks(problems, "Learning", store_block)
        return self.layout.split_weights(weights)

    def cross_validate(self, candidates: Sequence[Hyperparameters]) -> np.ndarray:
        """Out-of-fold scores of shape (candidates, held-out rows, classes)."""
        executor, held_out, classes = self.executor, self.held_out, self.scored_classes
        grid = list(product(self.folds, range(len(classes)), range(len(candidates))))
        problems = [
            BinaryProblem(
                class_index=classes[column], held_out_fold=fold, hyperparameters=candidates[index]
            )
            for fold, column, index in grid
        ]
        fold_rows = {fold: np.flatnonzero(held_out.folds == fold) for fold in self.folds}
        fold_features = {
            fold: executor.broadcast(held_out.features.take(rows))
            for fold, rows in fold_rows.items()
        }
        scores = np.zeros((len(candidates), len(held_out.folds), len(classes)), np.float32)

        def score_block(start: int, block_weights: Future) -> None:
            block = grid[start : start + LANE_COUNT]
            folds = sorted({fold for fold, _, _ in block})
            features = [fold_features[fold] for fold in folds]
            result = executor.submit(_score_folds, block_weights, self.layout_future, *features)
            fold_scores = dict(zip(folds, executor.gather(result), strict=True))
            for lane, (fold, column, index) in enumerate(block):
                scores[index, fold_rows[fold], column] = fold_scores[fold][:, lane]

        self._solve_blocks(problems, "Validating", score_block)
        return expand_binary_scores(scores)

    def limit_candidates(self, candidates: list[Hyperparameters]) -> list[Hyperparameters]:
        """All of `candidates`, or only the first if cross-validating all would be expensive."""
        entry_count = sum(self.executor.map_gather(_count_word_entries, self.shards))
        problem_count = len(candidates) * len(self.scored_classes) * len(self.folds)
        block_count = ceil(problem_count / LANE_COUNT)
        if block_count <= _MIN_SEARCH_BLOCKS or block_count * entry_count <= _MAX_SEARCH_COST:
            return candidates
        return candidates[:1]

    def solve_block(self, problems: Sequence[BinaryProblem]) -> Future:
        """Weights of shape (features, LANE_COUNT) for up to LANE_COUNT problems."""
        executor, shards, layout = self.executor, self.shards, self.layout_future
        problems = [*problems, *[problems[0]] * (LANE_COUNT - len(problems))]
        statistics = None
        if any(problem.hyperparameters.log_ratio_weight for problem in problems):
            for shard in shards:
                statistics = executor.submit(
                    _accumulate_statistics, shard, statistics, layout, problems, mutated_count=1
                )
        variances = executor.submit(
            _compute_variances, shards[-1], statistics, layout, problems, mutated_count=1
        )
        weights, dual_states, objective = None, [None] * len(shards), 0.0
        for epoch in range(_MAX_EPOCHS):
            gains = []
            for index, shard in enumerate(shards):
                seed = (self.seed, epoch, index)
                arguments = (weights, dual_states[index], variances, layout, problems, seed)
                result = executor.submit(_run_epoch, shard, *arguments, mutated_count=2)
                weights, dual_states[index], gain = (executor.get_item(result, i) for i in range(3))
                gains.append(gain)
            epoch_gain = sum(map(executor.gather, gains))
            objective += epoch_gain
            if epoch_gain <= self.tolerance * objective:
                return weights
        logger.warning(
            f"The solver did not converge in {_MAX_EPOCHS} epochs. Lower the option cost."
        )
        return weights

    def _solve_blocks(
        self, problems: Sequence[BinaryProblem], stage: str, on_block: Callable[[int, Future], None]
    ) -> None:
        """Call `on_block` with the index of each block's first problem, and the block's weights."""
        starts, completed_counter = range(0, len(problems), LANE_COUNT), count(1)

        def run_block(start: int) -> None:
            on_block(start, self.solve_block(problems[start : start + LANE_COUNT]))
            report_progress(stage, next(completed_counter), len(starts))

        report_progress(stage, 0, len(starts))
        thread_map(run_block, starts, self.executor.get_concurrency())


def _count_word_entries(shard: FeatureShard) -> int:
    return len(shard.features.words.data)


def _score_folds(weights: np.ndarray, layout: FeatureLayout, *folds: Features) -> list[np.ndarray]:
    coefficients = layout.split_weights(weights.copy())
    return [coefficients.compute_scores(features) for features in folds]


def _compute_row_masks(
    shard: FeatureShard, problems: Sequence[BinaryProblem]
) -> tuple[np.ndarray, np.ndarray]:
    """Of shape (rows, lanes): whether the row is in the lane's class, and in its training set."""
    class_indices = np.array([problem.class_index for problem in problems], np.int32)
    held_out_folds = np.array([problem.held_out_fold for problem in problems], np.int32)
    is_positive = np.zeros((len(shard.folds), LANE_COUNT), bool)
    for column in shard.targets.ids.T:
        is_positive |= column[:, None] == class_indices
    return is_positive, (shard.folds[:, None] != held_out_folds) & (shard.weights[:, None] > 0)


def _accumulate_statistics(
    shard: FeatureShard,
    statistics: _FeatureStatistics | None,
    layout: FeatureLayout,
    problems: Sequence[BinaryProblem],
) -> _FeatureStatistics:
    """Add the words and pairs of `shard` to `statistics`, in place."""
    pair_offset, _, dense_offset = layout.offsets
    positive_counts, negative_counts, squared_sums = statistics or (
        allocate_aligned(dense_offset),
        allocate_aligned(dense_offset),
        np.zeros(dense_offset, np.float32),
    )
    is_positive, is_training = _compute_row_masks(shard, problems)
    for matrix, offset in ((shard.features.words, 0), (shard.features.pairs, pair_offset)):
        for counts, mask in ((positive_counts, is_positive), (negative_counts, ~is_positive)):
            row_counts = (mask & is_training).astype(np.float32)
            accumulate_counts(matrix.indptr, matrix.indices, row_counts, counts[offset:])
        squares = matrix.scale_rows(shard.weights > 0).data ** 2
        column_sums = np.bincount(matrix.indices + 1, squares)[1:]  # Without unknown terms (-1)
        squared_sums[offset : offset + len(column_sums)] += column_sums
    return positive_counts, negative_counts, squared_sums


def _compute_variances(
    _shard: FeatureShard,  # Selects the worker that holds `statistics`
    statistics: _FeatureStatistics | None,
    layout: FeatureLayout,
    problems: Sequence[BinaryProblem],
) -> np.ndarray:
    """Prior variances of shape (features, lanes). Overwrites `statistics`."""
    lanes = [problem.hyperparameters for problem in problems]
    variances = allocate_aligned(layout.feature_count)
    variances[:] = 1
    if statistics:
        positive_counts, negative_counts, squared_sums = statistics
        _add_subword_statistics(statistics, layout)
        ratios = _compute_squared_log_ratios(positive_counts, negative_counts)
        # Dividing by this mean preserves the rows' mean squared norm, and so the effect of `cost`.
        mean = np.einsum("f,fl->l", squared_sums, ratios) / (squared_sums.sum() + 1e-9)
        weights = np.array([lane.log_ratio_weight for lane in lanes], np.float32)
        np.multiply(ratios, weights / (mean + np.float32(1e-6)), out=variances[: len(ratios)])
        variances[: len(ratios)] += 1 - weights
    start = 0
    for channel, size in layout.channel_sizes.items():
        scales = np.array([lane.channel_scales[channel] for lane in lanes], np.float32)
        variances[start : start + size] *= scales**2
        start += size
    return variances


def _add_subword_statistics(statistics: _FeatureStatistics, layout: FeatureLayout) -> None:
    """A subword's statistics are sums over the words that contain it."""
    positive_counts, negative_counts, squared_sums = statistics
    subwords, (word_count, start, stop) = layout.word_subwords, layout.offsets
    for counts in (positive_counts, negative_counts):
        accumulate_counts(subwords.indptr, subwords.indices, counts[:word_count], counts[start:])
    squares = squared_sums[subwords.get_entry_rows()] * subwords.data**2
    squared_sums[start:] = np.bincount(subwords.indices, squares, stop - start)


def _compute_squared_log_ratios(positive: np.ndarray, negative: np.ndarray) -> np.ndarray:
    """log(P(feature | class) / P(feature | rest))^2. Overwrites both arrays of counts."""
    positive_total = np.einsum("fl->l", positive) + 1
    negative_total = np.einsum("fl->l", negative) + 1
    positive_fraction = positive_total / (positive_total + negative_total)
    positive += _PSEUDO_COUNT * positive_fraction
    negative += _PSEUDO_COUNT * (1 - positive_fraction)
    positive /= negative
    positive *= negative_total / positive_total
    return np.asarray(np.square(np.log(positive, out=positive), out=positive))


def _run_epoch(
    shard: FeatureShard,
    weights: np.ndarray | None,
    dual_state: np.ndarray | None,
    variances: np.ndarray,
    layout: FeatureLayout,
    problems: Sequence[BinaryProblem],
    seed: tuple[int, ...],
) -> tuple[np.ndarray, np.ndarray, float]:
    """Returns `weights` and `dual_state`, updated in place, and the dual objective's increase."""
    features, is_first_epoch = shard.features, dual_state is None
    if weights is None:
        weights = allocate_aligned(len(variances))
    if dual_state is None:
        dual_state = np.zeros((2, len(shard.folds), LANE_COUNT), np.float32)
    duals, squared_norms = dual_state
    is_positive, is_training = _compute_row_masks(shard, problems)
    signs = 2 * is_positive.astype(np.float32) - 1
    lane_costs = np.array([problem.hyperparameters.cost for problem in problems], np.float32)
    costs = is_training * shard.weights[:, None] * lane_costs
    row_order = np.random.default_rng(seed).permutation(np.flatnonzero(shard.weights))
    dense = features.get_dense()
    max_row_size = (
        _compute_max_row_size(features.words) * (1 + _compute_max_row_size(layout.word_subwords))
        + _compute_max_row_size(features.pairs)
        + dense.shape[1]
    )
    gain = run_coordinate_descent(
        row_order, features.words, features.pairs, layout.word_subwords, dense, *layout.offsets,
        signs, costs, variances, weights, duals, squared_norms, is_first_epoch,
        subword_entries=np.zeros(sum(layout.subword_channel_sizes.values()), np.uint32),
        columns=np.empty(max_row_size + 1, np.int32),
        values=np.empty(max_row_size + 1, np.float32),
        lane_buffer=np.empty(LANE_COUNT, np.float32),
    )  # fmt: skip
    return weights, dual_state, gain


def _compute_max_row_size(matrix: CsrMatrix) -> int:
    return int(np.diff(matrix.indptr).max(initial=0))
