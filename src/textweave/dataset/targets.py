"""Labels encoded as class indices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

Label = str | int | float | bool
type RowLabel = Label | list[Label] | None  # A list for multi-label data; None if unlabeled
type ClassWeight = str | list[list[Label]] | None  # "balanced", or [label, weight] pairs


@dataclass(frozen=True)
class Targets:
    """`ids[row]` holds the class indices of that row, padded with -1."""

    ids: np.ndarray
    classes: list[Label]
    multilabel: bool

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: np.ndarray) -> Targets:
        return Targets(ids=self.ids[rows], classes=self.classes, multilabel=self.multilabel)

    @staticmethod
    def concatenate(parts: Sequence[Targets]) -> Targets:
        width = max(part.ids.shape[1] for part in parts)
        ids = [
            np.pad(part.ids, ((0, 0), (0, width - part.ids.shape[1])), constant_values=-1)
            for part in parts
        ]
        return replace(parts[0], ids=np.concatenate(ids))

    def count_classes(self) -> np.ndarray:
        return np.bincount(self.ids[self.ids >= 0], minlength=len(self.classes))

    def to_matrix(self) -> np.ndarray:
        """The boolean indicator matrix, of shape (row_count, class_count)."""
        matrix = np.zeros((len(self), len(self.classes) + 1), bool)
        matrix[np.arange(len(self))[:, None], self.ids] = True
        return matrix[:, :-1]

    @staticmethod
    def from_matrix(matrix: np.ndarray, classes: list[Label], multilabel: bool) -> Targets:
        width = max(1, int(matrix.sum(axis=1).max(initial=0)))
        ids = np.argsort(~matrix, axis=1, kind="stable")[:, :width]
        ids = np.where(np.take_along_axis(matrix, ids, axis=1), ids, -1)
        return Targets(ids=ids.astype(np.int32), classes=classes, multilabel=multilabel)

    def to_labels(self) -> list[Any]:
        if self.multilabel:
            return [[self.classes[i] for i in row if i >= 0] for row in self.ids.tolist()]
        return [self.classes[i] if i >= 0 else None for i in self.ids[:, 0].tolist()]

    def get_rarest_classes(self) -> np.ndarray:
        """The least frequent class of each row, or -1 for a row without a class."""
        class_counts = np.append(self.count_classes(), len(self) + 1)[self.ids]
        return self.ids[np.arange(len(self)), class_counts.argmin(axis=1)]

    def compute_row_weights(self, class_weights: np.ndarray) -> np.ndarray:
        """The maximum class weight of each row, or 1 for a row without a class."""
        max_weights = np.append(class_weights, 0)[self.ids].max(axis=1)
        return np.where(max_weights > 0, max_weights, 1).astype(np.float32)


def compute_balanced_weights(class_counts: np.ndarray) -> np.ndarray:
    """Inverse-frequency weights, which give every class the same total weight."""
    return np.asarray(class_counts.mean() / np.maximum(class_counts, 1))
