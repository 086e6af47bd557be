"""The interface between a model and the rest of textweave.

A `Model` fits a `Predictor`. Calibration, thresholds, explanation, saving and serving are written
once on top of these two.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple, Protocol, runtime_checkable

import numpy as np

from textweave.dataset.targets import ClassWeight
from textweave.metrics.calibration import ClassScores
from textweave.models.options import Options
from textweave.runtime.schema import State, Stored

if TYPE_CHECKING:
    from textweave.dataset.dataset import Dataset
    from textweave.dataset.sharding import ShardedDataset

type HistoryRecord = dict[str, float]


@dataclass(frozen=True, kw_only=True)
class TrainingConfig[OptionsT: Options]:
    """The validated settings of one fit.

    Attributes
    ----------
    model : str
        The model's registered name.
    options : dataclass
        An instance of the model's `options_type`.
    encoder : str or None
        A hub name or a directory, for a model that takes an encoder.
    class_weight : "balanced", list or None
        Already multiplied into the dataset's row weights.
    seed : int
        The only source of randomness that a model may use.
    checkpoint : Path or None
        A directory from which a long fit may resume. It is not saved.
    """

    model: Annotated[str, Stored("model")]
    options: Annotated[OptionsT, Stored("options")]
    encoder: Annotated[str | None, Stored("encoder")] = None
    class_weight: Annotated[ClassWeight, Stored("class_weight")] = None
    seed: Annotated[int, Stored("seed")] = 0
    checkpoint: Path | None = None


class Predictor(Protocol):
    """A fitted model. A text's result must not depend on the other texts in the call."""

    @property
    def class_count(self) -> int:
        """The number of columns that `decision_function` returns."""

    def decision_function(self, texts: list[str]) -> ClassScores:
        """Uncalibrated scores for one or more texts; higher means more likely."""

    def embed_texts(self, texts: list[str]) -> np.ndarray:
        """One vector for each text."""

    def to_state(self) -> State:
        """JSON values and NumPy arrays, from which `Model.load_predictor` rebuilds this."""


class Attribution(NamedTuple):
    """A class score, split among a text's distinct words and its other terms, such as the bias."""

    words: dict[str, float]
    rest: dict[str, float]


@runtime_checkable
class SupportsAttribution(Protocol):
    """A predictor whose scores split exactly among words. Others are explained by occlusion."""

    def attribute_score(self, text: str, class_index: int) -> Attribution: ...


@runtime_checkable
class SupportsNeighbors(Protocol):
    """A predictor that keeps a graph of words."""

    def find_neighbors(self, words: list[str]) -> list[list[str]]: ...


class AttentionEdge(NamedTuple):
    """An edge into a text."""

    words: list[str]  # The source: one word, or a prototype's public words by descending weight
    attention: float | None  # Softmax among the edges of one type; None if that level is disabled
    weight: float  # The source's coefficient in the layer's output


class DocumentAttention(NamedTuple):
    """A new text's edges in the first attention layer. It has no edge from a label."""

    words: list[AttentionEdge]
    prototypes: list[AttentionEdge]
    self_loop: AttentionEdge
    type_attention: dict[str, float]  # For "documents", "words" and, with label nodes, "labels"


@runtime_checkable
class SupportsAttention(Protocol):
    """A predictor that may attend to a text's neighbors. It returns None if it does not."""

    def compute_attention(self, texts: list[str]) -> list[DocumentAttention] | None: ...


@dataclass(frozen=True)
class FitResult:
    """What `Model.fit` returns.

    Attributes
    ----------
    predictor : Predictor
        The fitted model.
    held_out_scores : ndarray of shape (held-out rows, classes)
        Scores of `dataset.held_out`, each from a predictor that did not learn from that row.
    history : list of dict
        One record for each epoch or candidate.
    transductive_scores : ndarray of shape (unlabeled rows, classes) or None
        Scores of the unlabeled rows from inside the training graph.
    """

    predictor: Predictor
    held_out_scores: np.ndarray
    history: list[HistoryRecord] = field(default_factory=list)
    transductive_scores: np.ndarray | None = None

    @classmethod
    def from_cross_validation(
        cls, dataset: ShardedDataset, fit_predictor: Callable[[Dataset], Predictor]
    ) -> FitResult:
        """Fit once without each validation fold, to score it, and once on all labeled rows.

        Parameters
        ----------
        dataset : ShardedDataset
            As given to `Model.fit`.
        fit_predictor : callable
            Fits a predictor on labeled rows.
        """
        rows = dataset.gather().select_labeled()
        predictor = fit_predictor(rows)
        if dataset.has_validation_set:
            return cls(predictor, predictor.decision_function(dataset.held_out.texts).scores)
        return cls(predictor, score_out_of_fold(rows, fit_predictor))


def score_out_of_fold(rows: Dataset, fit_predictor: Callable[[Dataset], Predictor]) -> np.ndarray:
    """Scores of the held-out rows, each from a predictor fitted without the row's fold."""
    held_out = rows.select_held_out()
    scores = np.zeros((len(held_out), len(rows.targets.classes)), np.float32)
    for fold in np.unique(held_out.folds):
        predictor, in_fold = fit_predictor(rows.select(rows.folds != fold)), held_out.folds == fold
        scores[in_fold] = predictor.decision_function(held_out.select(in_fold).texts).scores
    return scores


class Model[OptionsT: Options](ABC):
    """A kind of classifier. Subclass it, and pass the subclass to `register_model`.

    Attributes
    ----------
    summary : str
        One line for `textweave models`.
    options_type : type
        A frozen dataclass whose fields are declared with `option`.
    refits_cheaply : bool
        Whether to validate on five folds. Otherwise one fold is held out, or three on small data.
    takes_encoder : bool
        Whether the model accepts `encoder`.
    requires_encoder : bool
        Whether it uses a default encoder when none is given.
    supports_cluster : bool
        Whether `fit` works on shards that Dask workers hold.
    """

    summary: str
    options_type: type[OptionsT]
    refits_cheaply: bool = False
    takes_encoder: bool = False
    requires_encoder: bool = False
    supports_cluster: bool = False

    @abstractmethod
    def fit(self, dataset: ShardedDataset, config: TrainingConfig[OptionsT]) -> FitResult:
        """Fit a predictor, and score the dataset's held-out rows."""

    @abstractmethod
    def load_predictor(self, state: State, options: OptionsT) -> Predictor:
        """Rebuild a predictor from its `to_state`. Raise `ValueError` if `state` is invalid."""

    def import_libraries(self, config: TrainingConfig[OptionsT]) -> None:  # noqa: B027
        """Import what `fit` would import on first use, so that `compare` does not time it."""

    def regularize_options(self, options: OptionsT) -> OptionsT:
        """Options under which wrong labels affect the model less, for `audit`."""
        return options
