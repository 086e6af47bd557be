"""The feature matrices of a linear model, and the coefficients that score them.

The design matrix is [words, pairs, words @ word_subwords, dense]. Its third block is never
materialized: the solver expands one row at a time, and prediction adds the subwords' coefficients
to their words' in advance. A subword is a character n-gram or a link between synonyms.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from textweave.dataset.dataset import Dataset
from textweave.dataset.targets import Targets
from textweave.linalg.csr import CsrMatrix
from textweave.runtime.schema import Stored


class Features(NamedTuple):
    """An out-of-vocabulary (OOV) word has no coefficients, and is scored by its subwords."""

    words: CsrMatrix
    pairs: CsrMatrix
    dense: np.ndarray | Callable[[], np.ndarray]  # A callable if too large to keep in memory
    oov_words: CsrMatrix | None = None  # (rows, OOV words)
    oov_subwords: CsrMatrix | None = None  # (OOV words, subwords)

    def get_dense(self) -> np.ndarray:
        return self.dense() if callable(self.dense) else self.dense

    def take(self, rows: np.ndarray) -> Features:
        return Features(
            words=self.words.take(rows),
            pairs=self.pairs.take(rows),
            dense=self.get_dense()[rows],
            oov_words=self.oov_words and self.oov_words.take(rows),
            oov_subwords=self.oov_subwords,
        )


class FeatureShard(NamedTuple):
    """A vectorized `Dataset`. The solver ignores rows of weight 0."""

    features: Features
    targets: Targets
    weights: np.ndarray
    folds: np.ndarray

    @classmethod
    def from_dataset(cls, dataset: Dataset, features: Features) -> FeatureShard:
        return cls(
            features=features, targets=dataset.targets, weights=dataset.weights, folds=dataset.folds
        )


class Coefficients(NamedTuple):
    """Arrays of shape (features, score columns). `words` includes each word's subwords."""

    words: Annotated[np.ndarray, Stored("words")]
    pairs: Annotated[np.ndarray, Stored("pairs")]
    subwords: Annotated[np.ndarray, Stored("subwords")]
    dense: Annotated[np.ndarray, Stored("dense")]

    def compute_scores(self, features: Features) -> np.ndarray:
        scores = CsrMatrix.from_dense(features.get_dense()).matmul(self.dense)
        features.words.matmul(self.words, add_to=scores)
        features.pairs.matmul(self.pairs, add_to=scores)
        if features.oov_words and features.oov_subwords:
            features.oov_words.matmul(features.oov_subwords.matmul(self.subwords), add_to=scores)
        return scores


@dataclass(frozen=True, kw_only=True)
class FeatureLayout:
    """The columns of the design matrix. A channel is a named range of columns with one scale."""

    word_subwords: CsrMatrix  # (words, subwords)
    pair_count: int
    subword_channel_sizes: dict[str, int]
    dense_channel_sizes: dict[str, int]

    @property
    def word_count(self) -> int:
        return self.word_subwords.row_count

    @property
    def feature_count(self) -> int:
        return sum(self.channel_sizes.values())

    @property
    def channel_sizes(self) -> dict[str, int]:
        term_sizes = {"words": self.word_count, "pairs": self.pair_count}
        return term_sizes | self.subword_channel_sizes | self.dense_channel_sizes

    @property
    def offsets(self) -> tuple[int, int, int]:
        """The first column of the pairs, of the subwords and of the dense features."""
        subword_offset = self.word_count + self.pair_count
        dense_offset = subword_offset + sum(self.subword_channel_sizes.values())
        return self.word_count, subword_offset, dense_offset

    def split_weights(self, weights: np.ndarray) -> Coefficients:
        """Views of `weights`, in which the subwords are added to their words in place."""
        words, pairs, subwords, dense = np.split(weights, self.offsets)
        self.word_subwords.matmul(subwords, add_to=words)
        return Coefficients(words=words, pairs=pairs, subwords=subwords, dense=dense)


def get_scored_classes(targets: Targets) -> range:
    """The class index of each score column. Two exclusive classes need only the second's."""
    is_binary = len(targets.classes) == 2 and not targets.multilabel
    return range(1, 2) if is_binary else range(len(targets.classes))


def expand_binary_scores(scores: np.ndarray) -> np.ndarray:
    """One column for each class: a single score column is preceded by its negative."""
    return np.concatenate((-scores, scores), axis=-1) if scores.shape[-1] == 1 else scores
