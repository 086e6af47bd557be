"""`tfidf-svm` and `tfidf-lr`: scikit-learn's LinearSVC and LogisticRegression on our tokens.

Features are sublinear TF-IDF of unigrams, or of unigrams and bigrams under one norm. That choice
and C are made on validation data. The SVM's search uses `LinearSolver`, whose objective is
LinearSVC's.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np

from textweave.dataset.dataset import Dataset
from textweave.dataset.sharding import ShardedDataset
from textweave.dataset.targets import Targets
from textweave.linalg.csr import CsrMatrix
from textweave.linear.features import FeatureLayout, Features, FeatureShard, expand_binary_scores
from textweave.linear.solver import NO_HELD_OUT_FOLD, Hyperparameters, LinearSolver
from textweave.linear.terms import TermCounts, TermVocabulary
from textweave.metrics.calibration import ClassScores
from textweave.metrics.selection import ModelSelector
from textweave.models.base import FitResult, Model, TrainingConfig
from textweave.models.options import option
from textweave.runtime.progress import report_progress
from textweave.runtime.schema import State, Stored, Validated
from textweave.runtime.threads import map_text_batches
from textweave.serialization.checks import check_array
from textweave.serialization.records import from_tree, to_tree
from textweave.text.corpus import Corpus
from textweave.text.keys import KeyCounts, merge_most_frequent
from textweave.text.ngrams import hash_word_pairs
from textweave.text.tokenizer import TOKENIZER_VERSION, tokenize

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

_SVM_COSTS = (1.0, 0.3, 4.0)  # Candidates for C; a large dataset uses only the first
_LOGISTIC_COSTS = (30.0, 4.0, 300.0)  # Candidates for C
_MAX_WEIGHTS = 100_000_000  # Features times classes: 400 MB
_SEARCH_TOLERANCE = 0.005  # See `LinearSolver.tolerance`
_CONSTANT_SCORE = 3  # Magnitude of the bias of a class that all rows or no rows have
_CHANNEL_SCALES = {"words": 1, "pairs": 1, "bias": 1}  # All n-grams are in the "words" channel.

# The value of `ngrams`, its vocabulary, and the solver that holds the vectorized rows
type _FeatureSet = tuple[int, TermVocabulary, LinearSolver]


@dataclass(frozen=True)
class TfidfOptions:
    ngrams: int = option(0, "1 for unigrams, 2 to add bigrams; 0 selects on validation data", 0, 2)
    cost: float = option(
        0.0, "Inverse regularization strength C; 0 selects on validation data", 0, 1e6
    )
    max_features: int = option(1_000_000, "Maximum number of n-grams, by document frequency", 1)


@dataclass(frozen=True)
class TfidfPredictor(Validated):
    ngrams: Annotated[int, Stored("ngrams")]
    vocabulary: Annotated[TermVocabulary, Stored("terms")]
    weights: Annotated[np.ndarray, Stored("weights")]
    bias: Annotated[np.ndarray, Stored("bias")]
    tokenizer_version: Annotated[int, Stored("tokenizer_version")] = TOKENIZER_VERSION

    def validate(self) -> None:
        check_array(self.bias, np.float32, None)
        check_array(self.weights, np.float32, len(self.vocabulary), len(self.bias))

    def to_state(self) -> State:
        return to_tree(self)

    @property
    def class_count(self) -> int:
        return max(2, len(self.bias))

    def decision_function(self, texts: list[str]) -> ClassScores:
        return ClassScores.concatenate(map_text_batches(self._score_batch, texts))

    def embed_texts(self, texts: list[str]) -> np.ndarray:
        return self.decision_function(texts).scores

    def _score_batch(self, texts: list[str]) -> ClassScores:
        counts = _count_ngrams(tokenize(texts, version=self.tokenizer_version), self.ngrams)
        matrix = self.vocabulary.compute_tfidf(counts).drop_unknown()
        scores = expand_binary_scores(matrix.matmul(self.weights) + self.bias)
        return ClassScores(scores, matrix.has_known_entries())


@dataclass(frozen=True, kw_only=True)
class TfidfModel(Model[TfidfOptions]):
    summary: str
    fit_function: Callable[[ShardedDataset, TfidfOptions, int], FitResult]
    refits_cheaply: bool
    options_type: type[TfidfOptions] = TfidfOptions

    def fit(self, dataset: ShardedDataset, config: TrainingConfig[TfidfOptions]) -> FitResult:
        return self.fit_function(dataset, config.options, config.seed)

    def load_predictor(self, state: State, options: TfidfOptions) -> TfidfPredictor:
        return from_tree(TfidfPredictor, state)

    def import_libraries(self, config: TrainingConfig[TfidfOptions]) -> None:
        import sklearn.linear_model
        import sklearn.svm  # noqa: F401


def score_svm_baseline(dataset: ShardedDataset, seed: int) -> np.ndarray:
    """The held-out scores of `tfidf-svm` with its default options."""
    _, _, scores = _search_svm(dataset, TfidfOptions(), seed)
    return scores


def _fit_svm(dataset: ShardedDataset, options: TfidfOptions, seed: int) -> FitResult:
    from sklearn.svm import LinearSVC

    feature_set, cost, scores = _search_svm(dataset, options, seed)
    estimator = LinearSVC(C=cost, dual=True, tol=0.01, random_state=seed)
    predictor = _fit_one_vs_rest(estimator, feature_set)
    history = [{"ngrams": predictor.ngrams, "cost": cost}]
    return FitResult(predictor=predictor, held_out_scores=scores, history=history)


def _search_svm(
    dataset: ShardedDataset, options: TfidfOptions, seed: int
) -> tuple[_FeatureSet, float, np.ndarray]:
    """The best feature set and cost, and the held-out scores."""
    targets = dataset.held_out.targets
    selector = ModelSelector.from_targets(targets, dataset.held_out.group_ids)
    costs = [options.cost] if options.cost else _SVM_COSTS
    for feature_set in _iterate_feature_sets(dataset, options, seed):
        _, _, solver = feature_set
        candidates = solver.limit_candidates(
            [Hyperparameters(cost=cost, channel_scales=_CHANNEL_SCALES) for cost in costs]
        )
        for candidate, scores in zip(candidates, solver.cross_validate(candidates), strict=True):
            selector.add_candidate((feature_set, candidate.cost), scores, targets)
    feature_set, cost = selector.best
    return feature_set, cost, selector.scores


def _fit_logistic(dataset: ShardedDataset, options: TfidfOptions, seed: int) -> FitResult:
    from sklearn.linear_model import LogisticRegression

    def fit_predictor(feature_set: _FeatureSet, cost: float, held_out_fold: int) -> TfidfPredictor:
        estimator = LogisticRegression(alpha=1 / cost, solver="newton-cg")
        return _fit_one_vs_rest(estimator, feature_set, held_out_fold)

    held_out = dataset.held_out
    selector = ModelSelector.from_targets(held_out.targets, held_out.group_ids)
    for feature_set in _iterate_feature_sets(dataset, options, seed):
        for cost in [options.cost] if options.cost else _LOGISTIC_COSTS:
            scores = np.zeros_like(selector.scores)
            for fold in np.unique(held_out.folds):
                rows = np.flatnonzero(held_out.folds == fold)
                predictor = fit_predictor(feature_set, cost, fold)
                scores[rows] = predictor.decision_function(held_out.take(rows).texts).scores
            selector.add_candidate((feature_set, cost), scores, held_out.targets)
    feature_set, cost = selector.best
    predictor = fit_predictor(feature_set, cost, NO_HELD_OUT_FOLD)
    history = [{"ngrams": predictor.ngrams, "cost": cost}]
    return FitResult(predictor=predictor, held_out_scores=selector.scores, history=history)


def _iterate_feature_sets(
    dataset: ShardedDataset, options: TfidfOptions, seed: int
) -> Iterator[_FeatureSet]:
    executor, held_out = dataset.executor, dataset.held_out
    max_terms = min(options.max_features, _MAX_WEIGHTS // len(held_out.targets.classes))
    shards = executor.map(Dataset.select_labeled, dataset.shards)
    row_count = sum(executor.map_gather(len, shards))
    for ngrams in [options.ngrams] if options.ngrams else [1, 2]:
        counts = executor.map(_count_shard, shards, ngrams)
        frequencies = executor.map_stream(_select_frequent_terms, counts, max_terms)
        vocabulary = TermVocabulary.from_frequencies(
            merge_most_frequent(frequencies, max_terms), row_count
        )
        vocabulary.idf[-1] = 0  # As in scikit-learn, an unknown n-gram does not affect the norm.
        layout = FeatureLayout(
            word_subwords=CsrMatrix.empty(len(vocabulary)),
            pair_count=0,
            subword_channel_sizes={},
            dense_channel_sizes={"bias": 1},
        )
        solver = LinearSolver(
            executor=executor,
            shards=executor.map_pairs(_vectorize, shards, counts, executor.broadcast(vocabulary)),
            held_out=_vectorize(held_out, _count_shard(held_out, ngrams), vocabulary),
            layout=layout,
            layout_future=executor.broadcast(layout),
            seed=seed,
            tolerance=_SEARCH_TOLERANCE,
        )
        yield ngrams, vocabulary, solver


def _count_ngrams(corpus: Corpus, ngrams: int) -> TermCounts:
    keys = [corpus.words.keys[corpus.ids]]
    if ngrams == 2:
        keys.append(hash_word_pairs(corpus)[0])
    return TermCounts.from_keys(np.stack(keys, axis=1).ravel(), corpus.offsets * len(keys))


def _count_shard(shard: Dataset, ngrams: int) -> TermCounts:
    return _count_ngrams(shard.tokenize(), ngrams)


def _select_frequent_terms(counts: TermCounts, max_terms: int) -> KeyCounts:
    return counts.count_document_frequencies().select_most_frequent(max_terms)


def _vectorize(shard: Dataset, counts: TermCounts, vocabulary: TermVocabulary) -> FeatureShard:
    features = Features(
        words=vocabulary.compute_tfidf(counts).drop_unknown(),
        pairs=CsrMatrix.empty(len(shard)),
        dense=np.ones((len(shard), 1), np.float32),
    )
    return FeatureShard.from_dataset(shard, features)


def _fit_one_vs_rest(
    estimator: BaseEstimator, feature_set: _FeatureSet, held_out_fold: int = NO_HELD_OUT_FOLD
) -> TfidfPredictor:
    from sklearn.exceptions import ConvergenceWarning

    ngrams, vocabulary, solver = feature_set
    shards, classes = list(map(solver.executor.gather, solver.shards)), solver.scored_classes
    rows = np.flatnonzero(np.concatenate([shard.folds for shard in shards]) != held_out_fold)
    features = CsrMatrix.stack([shard.features.words for shard in shards]).take(rows)
    matrix = features.to_scipy(len(vocabulary) + 1)  # scikit-learn requires at least one column.
    targets = Targets.concatenate([shard.targets for shard in shards]).take(rows)
    row_weights = np.concatenate([shard.weights for shard in shards])[rows]
    weights = np.zeros((len(vocabulary), len(classes)), np.float32)
    bias = np.zeros(len(classes), np.float32)
    for column, class_index in enumerate(classes):
        report_progress("Fitting each class", column, len(classes))
        is_positive = (targets.ids == class_index).any(axis=1)
        if is_positive.all() or not is_positive.any():
            bias[column] = _CONSTANT_SCORE if is_positive.all() else -_CONSTANT_SCORE
            continue
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            estimator.fit(matrix, is_positive, sample_weight=row_weights)
        weights[:, column], bias[column] = estimator.coef_[0, :-1], estimator.intercept_[0]
    return TfidfPredictor(ngrams=ngrams, vocabulary=vocabulary, weights=weights, bias=bias)


MODELS = {
    "tfidf-svm": TfidfModel(
        summary="Baseline: TF-IDF and a linear SVM", fit_function=_fit_svm, refits_cheaply=True
    ),
    "tfidf-lr": TfidfModel(
        summary="Baseline: TF-IDF and logistic regression",
        fit_function=_fit_logistic,
        refits_cheaply=False,
    ),
}
