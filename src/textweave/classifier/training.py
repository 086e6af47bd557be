"""The one training path: from rows to a dataset, a fitted predictor and a calibrated pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textweave.classifier.pipeline import FittedPipeline
from textweave.classifier.validation import calibrate_scores, warn_about_unpredicted_classes
from textweave.dataset.encoding import LabelSummary
from textweave.dataset.labels import LabeledRows
from textweave.dataset.preparation import prepare_dataset
from textweave.dataset.sharding import ShardedDataset
from textweave.dataset.targets import Targets
from textweave.metrics.calibration import ClassScores
from textweave.models.base import FitResult, TrainingConfig
from textweave.models.options import Options
from textweave.models.registry import get_model
from textweave.models.tfidf import score_svm_baseline
from textweave.runtime.errors import TextweaveError
from textweave.runtime.executor import Executor, Future
from textweave.serialization.embedding_cache import enable_embedding_cache


@dataclass(frozen=True)
class TrainingResult:
    pipeline: FittedPipeline
    dataset: ShardedDataset
    fit_result: FitResult
    held_out_predictions: Targets

    def warn_about_unpredicted_classes(self) -> None:
        warn_about_unpredicted_classes(self.dataset, self.held_out_predictions)

    def score_baseline(self) -> dict[str, float]:
        """The validation scores of `tfidf-svm` on the same held-out rows."""
        config = self.pipeline.config
        scores = score_svm_baseline(self.dataset, config.seed)
        _, validation, _ = calibrate_scores(self.dataset, scores, config.class_weight == "balanced")
        return validation.get_scores()

    def predict_unlabeled(self, texts: list[str]) -> np.ndarray:
        """Probabilities for the last unlabeled rows, from inside the graph if the model has one."""
        scores = self.fit_result.transductive_scores
        if scores is None:
            return self.pipeline.predict_proba(texts)
        in_graph = ClassScores(
            scores=scores[len(scores) - len(texts) :], is_known=np.ones(len(texts), bool)
        )
        return self.pipeline.calibration.predict_proba(in_graph)


def train_on_rows(
    config: TrainingConfig[Options],
    rows: LabeledRows,
    unlabeled: Sequence[str] = (),
    validation: LabeledRows | None = None,
) -> TrainingResult:
    parts = [rows, LabeledRows(list(unlabeled), [None] * len(unlabeled))] if unlabeled else [rows]
    return fit_pipeline(config, build_dataset(config, parts, validation))


def build_dataset(
    config: TrainingConfig[Options],
    parts: Sequence[Future],
    validation: LabeledRows | None = None,
    executor: Executor | None = None,
    labels: LabelSummary | None = None,
) -> ShardedDataset:
    """`parts` are `LabeledRows` that `executor` holds, and `labels` is their summary."""
    executor = executor or Executor()
    return prepare_dataset(
        executor,
        parts,
        labels or LabelSummary.from_parts(executor, parts),
        class_weight=config.class_weight,
        seed=config.seed,
        refits_cheaply=get_model(config.model).refits_cheaply,
        validation=validation,
    )


def fit_pipeline(config: TrainingConfig[Options], dataset: ShardedDataset) -> TrainingResult:
    with enable_embedding_cache():
        result = get_model(config.model).fit(dataset, config)
    expected_shape = len(dataset.held_out), len(dataset.classes)
    if result.held_out_scores.shape != expected_shape:
        raise TextweaveError(
            f"The model {config.model} returned held_out_scores of shape "
            f"{result.held_out_scores.shape}; expected {expected_shape}."
        )
    calibration, validation, predictions = calibrate_scores(
        dataset, result.held_out_scores, config.class_weight == "balanced"
    )
    pipeline = FittedPipeline(
        config=config,
        predictor=result.predictor,
        classes=dataset.classes,
        calibration=calibration,
        validation=validation,
        history=result.history,
    )
    return TrainingResult(
        pipeline=pipeline, dataset=dataset, fit_result=result, held_out_predictions=predictions
    )
