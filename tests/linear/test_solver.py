import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import LinearSVC

from textweave.dataset.targets import Targets
from textweave.linalg.csr import CsrMatrix
from textweave.linear.features import FeatureLayout, Features, FeatureShard
from textweave.linear.solver import NO_HELD_OUT_FOLD, BinaryProblem, Hyperparameters, LinearSolver
from textweave.runtime.executor import Executor

ROW_COUNT = 120
CHANNEL_SCALES = {"words": 0.6, "pairs": 1.3, "pieces": 0.9, "bias": 1.0}
# Rows by words, rows by pairs, and words by subwords
MATRICES = [
    sparse.random(*shape, 0.15, "csr", np.float32, rng=seed)
    for seed, shape in enumerate([(ROW_COUNT, 30), (ROW_COUNT, 40), (30, 20)])
]
LABELS = np.random.default_rng(0).integers(0, 3, ROW_COUNT).astype(np.int32)
ROW_WEIGHTS = np.random.default_rng(1).uniform(0.5, 2, ROW_COUNT).astype(np.float32)
FOLDS = np.arange(ROW_COUNT) % 4


def solve_problems(problems, matrices, labels, shard_count=1):
    words, pairs, subwords = matrices

    def create_shard(rows):
        features = Features(
            words=CsrMatrix.from_scipy(words[rows]),
            pairs=CsrMatrix.from_scipy(pairs[rows]),
            dense=np.ones((len(rows), 1), np.float32),
        )
        targets = Targets(ids=labels[rows, None], classes=[0, 1, 2], multilabel=False)
        return FeatureShard(
            features=features, targets=targets, weights=ROW_WEIGHTS[rows], folds=FOLDS[rows]
        )

    layout = FeatureLayout(
        word_subwords=CsrMatrix.from_scipy(subwords),
        pair_count=pairs.shape[1],
        subword_channel_sizes={"pieces": subwords.shape[1]},
        dense_channel_sizes={"bias": 1},
    )
    rows = np.arange(len(labels))
    solver = LinearSolver(
        executor=Executor(),
        shards=list(map(create_shard, np.array_split(rows, shard_count))),
        held_out=create_shard(rows),
        layout=layout,
        layout_future=layout,
        seed=0,
        tolerance=1e-9,
    )
    return solver.solve_block(problems)


def solve_with_liblinear(problem, matrices, labels, variances=1.0):
    """A prior variance is equivalent to scaling the feature by its square root."""
    words, pairs, subwords = (matrix.toarray() for matrix in matrices)
    blocks = [words, pairs, words @ subwords, np.ones((len(labels), 1))]
    scales = np.repeat(list(CHANNEL_SCALES.values()), [block.shape[1] for block in blocks])
    scales = scales * np.sqrt(variances)
    rows = np.flatnonzero(FOLDS[: len(labels)] != problem.held_out_fold)
    svm = LinearSVC(C=problem.hyperparameters.cost, fit_intercept=False, tol=1e-8, max_iter=100_000)
    is_positive = labels[rows] == problem.class_index
    svm.fit((np.hstack(blocks) * scales)[rows], is_positive, ROW_WEIGHTS[rows])
    return svm.coef_[0] * scales


def create_problem(class_index, held_out_fold, cost, log_ratio_weight=0.0):
    hyperparameters = Hyperparameters(
        cost=cost, channel_scales=CHANNEL_SCALES, log_ratio_weight=log_ratio_weight
    )
    return BinaryProblem(
        class_index=class_index, held_out_fold=held_out_fold, hyperparameters=hyperparameters
    )


@pytest.mark.parametrize("shard_count", [1, 3])
def test_weights_match_liblinear_in_every_lane(shard_count):
    problems = [
        create_problem(class_index, fold, cost)
        for class_index in range(3)
        for fold in (NO_HELD_OUT_FOLD, 1)
        for cost in (0.1, 0.5)
    ]
    weights = solve_problems(problems, MATRICES, LABELS, shard_count)
    for lane, problem in enumerate(problems):
        expected = solve_with_liblinear(problem, MATRICES, LABELS)
        np.testing.assert_allclose(weights[:, lane], expected, atol=2e-3)


@pytest.mark.parametrize("shard_count", [1, 2])
def test_log_count_ratios_match_hand_computed_variances(shard_count):
    """Two rows are in the class and one is not. Both words contain the subword.

    The totals plus 1 are 8 and 4, so the pseudo-count of 1.2 splits into 0.8 and 0.4.

    feature  class  rest  ratio                        log^2    sum of squares
    word 0   2      0     (2.8 / 8) / (0.4 / 4) = 7/2  1.56942  1.36
    word 1   1      1     (1.8 / 8) / (1.4 / 4) = 9/14 0.19522  1.64
    pair     1      1     9/14                         0.19522  2
    subword  3      1     19/14                        0.09326  0.75

    The mean of log^2, weighted by the last column, is 0.50695.
    A variance is 0.2 + 0.8 log^2 / 0.50695, and that of the bias is 1.
    """
    words, pairs, subwords = [[0.6, 0.8], [1, 0], [0, 1]], [[1], [0], [1]], [[0.5], [0.5]]
    matrices = [sparse.csr_matrix(rows, dtype=np.float32) for rows in (words, pairs, subwords)]
    labels = np.array([1, 1, 0], np.int32)
    variances = [2.6767, 0.5081, 0.5081, 0.3472, 1]
    problem = create_problem(1, NO_HELD_OUT_FOLD, cost=0.3, log_ratio_weight=0.8)
    weights = solve_problems([problem], matrices, labels, shard_count)[:, 0]
    expected = solve_with_liblinear(problem, matrices, labels, variances)
    np.testing.assert_allclose(weights, expected, atol=1e-4)


def test_weights_do_not_depend_on_held_out_labels():
    problems = [create_problem(0, held_out_fold=2, cost=0.5, log_ratio_weight=0.8)]
    changed_labels = np.where(FOLDS == 2, (LABELS + 1) % 3, LABELS)
    np.testing.assert_array_equal(
        solve_problems(problems, MATRICES, LABELS),
        solve_problems(problems, MATRICES, changed_labels),
    )
