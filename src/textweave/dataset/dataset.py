"""Encoded rows that one process holds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from textweave.dataset.targets import Targets
from textweave.text.corpus import Corpus
from textweave.text.tokenizer import tokenize

NO_FOLD = -1  # The fold of a row that is never held out


@dataclass(frozen=True)
class Dataset:
    """Training rows as parallel columns, with one entry for each row.

    Attributes
    ----------
    texts : list of str
        The texts.
    targets : Targets
        `classes` lists the labels, and `ids` has each row's class indices, padded with -1.
        `to_matrix()` gives an indicator matrix.
    weights : ndarray of float32
        Each row's weight in the loss; 0 for an unlabeled row.
    row_indices : ndarray of int
        Positions in the input, whose order sharding does not preserve.
    group_ids : ndarray of int
        Rows with equal ids share a fold.
    folds : ndarray of int
        The fold in which each row is held out, or -1 if it never is.
    corpus : Corpus or None
        `texts` tokenized, if that was already done.
    """

    texts: list[str]
    targets: Targets
    weights: np.ndarray
    row_indices: np.ndarray
    group_ids: np.ndarray
    folds: np.ndarray
    corpus: Corpus | None = None

    @classmethod
    def from_targets(cls, texts: list[str], targets: Targets) -> Dataset:
        """Labeled, independent rows of weight 1, none of them held out."""
        row_indices = np.arange(len(texts))
        return cls(
            texts=texts,
            targets=targets,
            weights=np.ones(len(texts), np.float32),
            row_indices=row_indices,
            group_ids=row_indices,
            folds=np.full(len(texts), NO_FOLD, np.int32),
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Dataset]) -> Dataset:
        if len(parts) == 1:
            return parts[0]
        return cls(
            texts=list(chain.from_iterable(part.texts for part in parts)),
            targets=Targets.concatenate([part.targets for part in parts]),
            weights=np.concatenate([part.weights for part in parts]),
            row_indices=np.concatenate([part.row_indices for part in parts]),
            group_ids=np.concatenate([part.group_ids for part in parts]),
            folds=np.concatenate([part.folds for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: np.ndarray) -> Dataset:
        return Dataset(
            texts=[self.texts[row] for row in rows.tolist()],
            targets=self.targets.take(rows),
            weights=self.weights[rows],
            row_indices=self.row_indices[rows],
            group_ids=self.group_ids[rows],
            folds=self.folds[rows],
        )

    def select(self, mask: np.ndarray) -> Dataset:
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def select_labeled(self) -> Dataset:
        return self.select(self.weights > 0)

    def select_held_out(self) -> Dataset:
        return self.take(np.flatnonzero(self.folds != NO_FOLD))

    def append_unlabeled(self, texts: list[str]) -> Dataset:
        no_classes = replace(self.targets, ids=np.full((len(texts), 1), -1, np.int32))
        rows = Dataset.from_targets(texts, no_classes)
        row_indices = rows.row_indices + self.row_indices.max(initial=-1) + 1
        rows = replace(rows, weights=0 * rows.weights, row_indices=row_indices)
        return Dataset.concatenate([self, rows])

    def tokenize(self) -> Corpus:
        return tokenize(self.texts) if self.corpus is None else self.corpus
