"""A dataset in shards that an executor holds, on one machine or on a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from textweave.dataset.dataset import Dataset
from textweave.dataset.targets import Label
from textweave.runtime.executor import Executor, Future

MAX_SHARD_ROWS = 50_000
MAX_SHARD_CHARACTERS = 12_000_000
MAX_PARTS_PER_SHARD = 16  # Bounds the transfers between workers when there are many files


class PartSize(NamedTuple):
    row_count: int
    character_count: int

    @classmethod
    def from_texts(cls, texts: list[str]) -> PartSize:
        return cls(row_count=len(texts), character_count=sum(map(len, texts)))


@dataclass(frozen=True)
class ShardedDataset:
    """The training rows in shards, with their global statistics.

    Attributes
    ----------
    executor : Executor
        Runs functions on the shards, in this process or on Dask workers.
    shards : sequence of Future
        One `Dataset` each.
    held_out : Dataset
        The rows to validate on, in input order.
    has_validation_set : bool
        Whether `held_out` is the user's validation set, which is in no shard.
    class_counts : ndarray of int
        The number of rows of each class.
    labeled_count : int
        The number of labeled rows.
    unlabeled_count : int
        The number of unlabeled rows.
    no_class_count : int
        The number of labeled rows of multi-label data to which no class applies.
    class_weights : ndarray or None
        Already multiplied into each row's weight.
    public_word_keys : ndarray
        The keys of the words that a saved model may store as text.
    classes : list
        The labels, in the column order of scores.
    multilabel : bool
        Whether a row may have several labels.
    """

    executor: Executor
    shards: Sequence[Future]
    held_out: Dataset
    has_validation_set: bool
    class_counts: np.ndarray
    labeled_count: int
    unlabeled_count: int
    no_class_count: int
    class_weights: np.ndarray | None
    public_word_keys: np.ndarray

    @classmethod
    def from_shards(
        cls,
        executor: Executor,
        shards: Sequence[Future],
        validation_set: Dataset | None,
        class_weights: np.ndarray | None,
        public_word_keys: np.ndarray,
    ) -> ShardedDataset:
        if validation_set is None:
            held_out = _gather_rows(executor, shards, Dataset.select_held_out)
        else:  # No training row is in fold 0, so every model of that fold learns from them all.
            held_out = replace(validation_set, folds=np.zeros(len(validation_set), np.int32))
        counts = np.sum(executor.map_gather(_count_rows, shards), axis=0)
        labeled_count, unlabeled_count, no_class_count = counts[:3].tolist()
        return cls(
            executor=executor,
            shards=shards,
            held_out=held_out,
            has_validation_set=validation_set is not None,
            class_counts=counts[3:],
            labeled_count=labeled_count,
            unlabeled_count=unlabeled_count,
            no_class_count=no_class_count,
            class_weights=class_weights,
            public_word_keys=public_word_keys,
        )

    @property
    def classes(self) -> list[Label]:
        return self.held_out.targets.classes

    @property
    def multilabel(self) -> bool:
        return self.held_out.targets.multilabel

    def gather(self) -> Dataset:
        """Every row, in input order, in this process."""
        return _gather_rows(self.executor, self.shards, lambda shard: shard)

    def replace_rows(self, rows: Dataset, validation_set: Dataset | None = None) -> ShardedDataset:
        """A local dataset of `rows`, which are taken from this one."""
        executor, size = Executor(), PartSize.from_texts(rows.texts)
        shards = shard_parts(executor, [rows], [size])
        return ShardedDataset.from_shards(
            executor, shards, validation_set, self.class_weights, self.public_word_keys
        )


def shard_parts(
    executor: Executor, parts: Sequence[Future], sizes: Sequence[PartSize]
) -> list[Future]:
    """Round-robin over rows and over parts, because the solver is slow on shards of one class."""
    batch_count = min(-(-len(parts) // MAX_PARTS_PER_SHARD), _count_shards(sizes))
    slices_by_shard = []
    for batch in range(batch_count):
        batch_parts, batch_sizes = parts[batch::batch_count], sizes[batch::batch_count]
        shard_count = _count_shards(batch_sizes)
        first_rows = compute_first_rows(batch_sizes)
        slices_by_shard += [
            [
                executor.submit(_slice_rows, part, (shard - first_row) % shard_count, shard_count)
                for part, first_row in zip(batch_parts, first_rows, strict=True)
            ]
            for shard in range(shard_count)
        ]
    return executor.map_groups(lambda *slices: Dataset.concatenate(slices), slices_by_shard)


def compute_first_rows(sizes: Sequence[PartSize]) -> list[int]:
    """The index of each part's first row in the concatenation of the parts."""
    return list(accumulate((size.row_count for size in sizes[:-1]), initial=0))


def _count_shards(sizes: Sequence[PartSize]) -> int:
    row_count, character_count = map(sum, zip(*sizes, strict=True))
    full_shards = max(row_count // MAX_SHARD_ROWS, character_count // MAX_SHARD_CHARACTERS)
    return min(row_count, full_shards + 1)


def _slice_rows(part: Dataset, start: int, step: int) -> Dataset:
    return part if step == 1 else part.take(np.arange(start, len(part), step))


def _gather_rows(
    executor: Executor, shards: Sequence[Future], select: Callable[[Dataset], Dataset]
) -> Dataset:
    rows = Dataset.concatenate(executor.map_gather(select, shards))
    return rows.take(np.argsort(rows.row_indices))


def _count_rows(shard: Dataset) -> np.ndarray:
    is_labeled = shard.weights > 0
    has_no_class = is_labeled & (shard.targets.ids[:, 0] < 0)
    totals = [is_labeled.sum(), (~is_labeled).sum(), has_no_class.sum()]
    return np.concatenate([totals, shard.targets.count_classes()])
