"""A fitted model of any kind. It predicts, saves and loads without importing scikit-learn."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from textweave.classifier.validation import Validation
from textweave.dataset.inputs import to_texts
from textweave.dataset.targets import Label, Targets
from textweave.dataset.text_columns import join_text_columns
from textweave.io.batch import ReadOptions
from textweave.io.label_cells import NO_SEPARATOR
from textweave.metrics.calibration import Calibration
from textweave.metrics.precision import REJECT_ALL, is_retained
from textweave.models.base import HistoryRecord, Predictor, TrainingConfig
from textweave.models.options import Options, parse_options
from textweave.models.registry import get_model
from textweave.runtime.errors import TextweaveError
from textweave.runtime.progress import logger
from textweave.runtime.schema import State, Stored
from textweave.serialization.checks import ensure
from textweave.serialization.directory import translate_load_errors, write_directory
from textweave.serialization.migrations import read_model_tree
from textweave.serialization.records import from_tree, to_tree

_MAX_BATCH_SCORES = 20_000_000  # Texts times classes


@dataclass(frozen=True)
class Columns:
    """The columns of the training file, which are the defaults for later files."""

    text: Annotated[list[str], Stored("text")] = field(default_factory=lambda: ["text"])
    label: Annotated[str, Stored("label")] = "label"
    label_sep: Annotated[str | None, Stored("label_separator")] = None
    indicators: Annotated[list[str], Stored("indicators")] = field(default_factory=list)

    def apply_defaults(self, options: ReadOptions) -> ReadOptions:
        return replace(
            options,
            default_text=self.text,
            default_label=self.label,
            default_indicator_columns=self.indicators,
            label_sep=options.label_sep or self.label_sep,
        )


class Predictions(NamedTuple):
    """One entry for each row. For multi-label data each is a list, by descending confidence."""

    labels: list[Any]
    confidence: list[Any]


@dataclass(frozen=True, repr=False, kw_only=True)
class FittedPipeline:
    """A predictor with its classes, calibration and validation results."""

    config: Annotated[TrainingConfig[Options], Stored("config")]
    predictor: Predictor
    classes: Annotated[list[Label], Stored("classes")]
    calibration: Annotated[Calibration, Stored("calibration")]
    validation: Annotated[Validation, Stored("validation")]
    history: Annotated[list[HistoryRecord], Stored("history")]
    columns: Annotated[Columns, Stored("columns")] = field(default_factory=Columns)
    # If `fit` was given an indicator matrix, its column labels, in order
    matrix_columns: Annotated[list[Label] | None, Stored("matrix_columns")] = None

    @classmethod
    def load(cls, directory: str | PathLike[str]) -> FittedPipeline:
        path = Path(directory).expanduser()
        state = read_model_tree(path)
        with translate_load_errors(path):
            model_name = state["config"]["model"]
        get_model(model_name)  # A model that is not installed is not a damaged file.
        with translate_load_errors(path):
            return cls.from_state(state)

    @classmethod
    def from_state(cls, state: State) -> FittedPipeline:
        model_name = state["config"]["model"]
        model = get_model(model_name)
        options = parse_options(model.options_type, state["config"]["options"], model_name)
        predictor = model.load_predictor(state["predictor"], options)
        fields = {key: value for key, value in state.items() if key != "predictor"}
        pipeline = from_tree(cls, fields, predictor=predictor)
        ensure(
            len(pipeline.classes) == len(pipeline.calibration.prior) == predictor.class_count,
            "its parts disagree on the number of classes",
        )
        return replace(pipeline, config=replace(pipeline.config, options=options))

    def to_state(self) -> State:
        return to_tree(self) | {"predictor": self.predictor.to_state()}

    def save(self, directory: str | PathLike[str]) -> None:
        write_directory(Path(directory).expanduser(), self.to_state())

    def __reduce__(self) -> tuple[object, tuple[State]]:
        return _unpickle_pipeline, (self.to_state(),)

    def use_pipeline(self) -> AbstractContextManager[FittedPipeline]:
        return nullcontext(self)

    @property
    def multilabel(self) -> bool:
        return self.calibration.multilabel

    def to_texts(self, texts: object) -> list[str]:
        """Rows with named columns, such as a data frame, are joined as in the training file."""
        return to_texts(join_text_columns(texts, self.columns.text))

    def decision_function(self, texts: object) -> np.ndarray:
        """The predictor's scores; calibrated logits where offsets could change their order."""
        if not (texts := self.to_texts(texts)):
            return np.zeros((0, len(self.classes)))
        scores = self.predictor.decision_function(texts).scores
        return self.calibration.compute_logits(scores) if self.calibration.offsets.any() else scores

    def embed_texts(self, texts: object) -> np.ndarray:
        if not (texts := self.to_texts(texts)):
            return self.predictor.embed_texts([""])[:0]
        return self.predictor.embed_texts(texts)

    def predict_proba(self, texts: object) -> np.ndarray:
        if not (texts := self.to_texts(texts)):
            return np.zeros((0, len(self.classes)))
        return self.calibration.predict_proba(self.predictor.decision_function(texts))

    def predict_targets(self, texts: object) -> Targets:
        texts, batch_size = self.to_texts(texts), _MAX_BATCH_SCORES // len(self.classes)
        if len(texts) > batch_size:
            starts = range(0, len(texts), batch_size)
            return Targets.concatenate(
                [self.predict_targets(texts[i : i + batch_size]) for i in starts]
            )
        if self.multilabel or self.calibration.offsets.any() or not texts:
            return self.select_targets(self.predict_proba(texts))
        # Without offsets, calibration preserves the argmax.
        scores, is_known = self.predictor.decision_function(texts)
        class_ids = np.where(is_known, scores.argmax(axis=1), self.calibration.prior.argmax())
        return Targets(ids=class_ids[:, None], classes=self.classes, multilabel=False)

    def select_targets(self, probabilities: np.ndarray) -> Targets:
        return self.calibration.select_targets(probabilities, self.classes)

    def select_labels(self, probabilities: np.ndarray, min_confidence: float = 0.0) -> Predictions:
        """A label below `min_confidence` is omitted; a row that loses every label gets None."""
        class_ids = self.select_targets(probabilities).ids
        confidence = np.where(class_ids >= 0, np.take_along_axis(probabilities, class_ids, 1), -1)
        if self.multilabel:
            order = np.argsort(-confidence, axis=1, kind="stable")
            class_ids = np.take_along_axis(class_ids, order, axis=1)
            confidence = np.take_along_axis(confidence, order, axis=1)
        retained = is_retained(confidence, min_confidence)
        targets = Targets(
            ids=np.where(retained, class_ids, -1), classes=self.classes, multilabel=self.multilabel
        )
        if not self.multilabel:
            return Predictions(labels=targets.to_labels(), confidence=confidence[:, 0].tolist())
        is_rejected = ((class_ids[:, 0] >= 0) & ~retained[:, 0]).tolist()
        rows = list(zip(targets.to_labels(), confidence.tolist(), is_rejected, strict=True))
        return Predictions(
            labels=[None if rejected else labels for labels, _, rejected in rows],
            confidence=[values[: len(labels)] for labels, values, _ in rows],
        )

    def resolve_min_confidence(self, precision: float | None, min_confidence: float = 0.0) -> float:
        """The stricter of `min_confidence` and the threshold for `precision`, which is logged."""
        if precision is None:
            return min_confidence
        threshold = max(min_confidence, self.validation.select_threshold(precision))
        if threshold < REJECT_ALL:
            logger.info(
                f"Predictions with a confidence under {threshold:.4f} are left blank. In "
                f"validation, that keeps {self.validation.compute_coverage(threshold):.1%} of the "
                f"{'predicted labels' if self.multilabel else 'rows'}."
            )
        return threshold

    def resolve_read_options(self, options: ReadOptions) -> ReadOptions:
        """`options`, with the training file's columns and label separator as defaults."""
        options = self.columns.apply_defaults(options)
        default_separator = "|" if self.multilabel else NO_SEPARATOR
        return replace(options, label_sep=options.label_sep or default_separator)


@runtime_checkable
class PipelineProvider(Protocol):
    """A `FittedPipeline`, or an estimator that holds one with a device and a thread limit."""

    def use_pipeline(self) -> AbstractContextManager[FittedPipeline]: ...


type ModelSource = PipelineProvider | str | PathLike[str]


@contextmanager
def resolve_model(model: ModelSource) -> Iterator[FittedPipeline]:
    """The pipeline of a fitted `TextClassifier`, or of a saved model's directory."""
    if isinstance(model, str | PathLike):
        model = FittedPipeline.load(model)
    if not isinstance(model, PipelineProvider):
        raise TextweaveError(
            f"model must be a fitted TextClassifier or a model directory; got {model!r:.60}."
        )
    with model.use_pipeline() as pipeline:
        yield pipeline


def _unpickle_pipeline(state: State) -> FittedPipeline:
    return FittedPipeline.from_state({key: _copy_mapped_arrays(x) for key, x in state.items()})


def _copy_mapped_arrays(value: object) -> object:
    """joblib's `mmap_mode` gives read-only maps, which kernels and torch do not accept."""
    if isinstance(value, np.ndarray):
        return np.require(value, requirements=["C", "W", "A", "E"])
    if isinstance(value, dict):
        return {key: _copy_mapped_arrays(item) for key, item in value.items()}
    return list(map(_copy_mapped_arrays, value)) if isinstance(value, list) else value
