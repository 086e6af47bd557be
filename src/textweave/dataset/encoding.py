"""From texts and labels, in parts that an executor holds, to encoded shards."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from textweave.dataset.dataset import Dataset
from textweave.dataset.inputs import Cell, is_missing, normalize_name
from textweave.dataset.labels import (
    LabeledRows,
    apply_spellings,
    count_labels,
    encode_labels,
    find_canonical_spellings,
    list_classes,
    validate_classes,
)
from textweave.dataset.sharding import PartSize, compute_first_rows, shard_parts
from textweave.dataset.targets import ClassWeight, Label, Targets, compute_balanced_weights
from textweave.runtime.errors import TextweaveError
from textweave.runtime.executor import Executor, Future
from textweave.text.tokenizer import normalize_text


@dataclass(frozen=True)
class LabelSummary:
    """The label statistics of one or more parts."""

    part_sizes: list[PartSize]
    class_counts: Counter[Label]
    spellings: dict[Label, Label]  # Each variant spelling's class
    unlabeled_count: int
    multilabel: bool
    has_labeled_words: bool

    @classmethod
    def from_parts(
        cls, executor: Executor, parts: Sequence[Future], merge_spellings: bool = False
    ) -> LabelSummary:
        summaries: list[LabelSummary] = executor.map_gather(_summarize_part, parts)
        counts = sum((summary.class_counts for summary in summaries), Counter[Label]())
        spellings = find_canonical_spellings(counts) if merge_spellings else {}
        class_counts = Counter[Label]()
        for label, count in counts.items():
            class_counts[spellings.get(label, label)] += count
        return cls(
            part_sizes=[size for summary in summaries for size in summary.part_sizes],
            class_counts=class_counts,
            spellings=spellings,
            unlabeled_count=sum(summary.unlabeled_count for summary in summaries),
            multilabel=any(summary.multilabel for summary in summaries),
            has_labeled_words=any(summary.has_labeled_words for summary in summaries),
        )

    @property
    def row_count(self) -> int:
        return sum(size.row_count for size in self.part_sizes)

    @property
    def classes(self) -> list[Label]:
        return list_classes(list(self.class_counts))

    def compute_class_weights(self, class_weight: ClassWeight) -> np.ndarray | None:
        if class_weight is None:
            return None
        if isinstance(class_weight, str):
            return compute_balanced_weights(np.array([self.class_counts[x] for x in self.classes]))
        weights = {label: weight for label, weight in class_weight}  # noqa: C416
        if unknown_labels := [label for label in weights if label not in self.class_counts]:
            raise TextweaveError(
                f"`class_weight` has labels that no training row has: {unknown_labels!r:.200}."
            )
        return np.array([weights.get(label, 1) for label in self.classes], float)


def encode_shards(
    executor: Executor,
    parts: Sequence[Future],
    labels: LabelSummary,
    class_weights: np.ndarray | None,
) -> list[Future]:
    """Shards whose `group_ids` are hashes of the rows' groups, or 0 for a row without one."""
    validate_classes(labels.classes, labels.row_count - labels.unlabeled_count, labels.row_count)
    if not labels.has_labeled_words:
        raise TextweaveError(
            "The labeled texts have no words. Check that the text column is correct."
        )
    first_rows = compute_first_rows(labels.part_sizes)
    encoded_parts = executor.map_pairs(_encode_part, parts, first_rows, labels, class_weights)
    return shard_parts(executor, encoded_parts, labels.part_sizes)


def hash_groups(groups: list[Cell] | None, row_count: int) -> np.ndarray:
    """Keys that are equal for equal group names in every process; 0 for a blank name."""
    if groups is None:
        return np.zeros(row_count, np.uint64)
    names = ["" if is_missing(group) else normalize_name(group) for group in groups]
    keys = {name: zlib.crc32(name.encode(errors="replace")) + 2**63 for name in set(names)}
    return np.fromiter(map((keys | {"": 0}).__getitem__, names), np.uint64, row_count)


def _summarize_part(part: LabeledRows) -> LabelSummary:
    rows = zip(part.texts, part.labels, strict=True)
    return LabelSummary(
        part_sizes=[PartSize.from_texts(part.texts)],
        class_counts=count_labels(part.labels),
        spellings={},
        unlabeled_count=part.labels.count(None),
        multilabel=list in set(map(type, part.labels)),
        has_labeled_words=any(
            label is not None and normalize_text(text).strip() for text, label in rows
        ),
    )


def _encode_part(
    part: LabeledRows, first_row: int, summary: LabelSummary, class_weights: np.ndarray | None
) -> Dataset:
    is_labeled = np.array([label is not None for label in part.labels], bool)
    labels = apply_spellings(
        [label for label in part.labels if label is not None], summary.spellings
    )
    if summary.multilabel:
        labels = [label if isinstance(label, list) else [label] for label in labels]
    labeled_ids = encode_labels(labels, summary.classes).ids
    ids = np.full((len(is_labeled), labeled_ids.shape[1]), -1, np.int32)
    ids[is_labeled] = labeled_ids
    rows = Dataset.from_targets(
        part.texts, Targets(ids=ids, classes=summary.classes, multilabel=summary.multilabel)
    )
    weights = (
        rows.weights if class_weights is None else rows.targets.compute_row_weights(class_weights)
    )
    if part.weights is not None:
        weights = weights * np.array(part.weights, np.float32)
    return replace(
        rows,
        weights=weights * is_labeled,
        row_indices=rows.row_indices + first_row,
        group_ids=hash_groups(part.groups, len(rows)),
    )
