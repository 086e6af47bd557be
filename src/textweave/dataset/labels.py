"""Validates and normalizes labels, and encodes them as class indices."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, compress
from numbers import Real

import numpy as np

from textweave.dataset.indicators import (
    decode_indicator_matrix,
    decode_indicator_rows,
    get_matrix_columns,
)
from textweave.dataset.inputs import Cell, is_missing, normalize_name, to_list, to_texts
from textweave.dataset.targets import Label, RowLabel, Targets
from textweave.runtime import limits
from textweave.runtime.errors import TextweaveError
from textweave.runtime.progress import logger

_COLLECTION_TYPES = (list, tuple, set, frozenset, np.ndarray)
_INTEGRAL_FLOAT = re.compile(r"(-?(?:0|[1-9]\d*))\.0+")
_MIN_WEIGHT = float(np.finfo(np.float32).tiny)  # Weights are stored as float32.
_MAX_WEIGHT = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class LabeledRows:
    """Rows before encoding. A label of None means unlabeled."""

    texts: list[str]
    labels: list[Cell]
    groups: list[Cell] | None = field(default=None, kw_only=True)
    weights: list[float] | None = field(default=None, kw_only=True)

    @staticmethod
    def from_columns(
        texts: object, labels: object, groups: object = None, weights: object = None
    ) -> LabeledRows:
        """Validates a caller's columns, and drops the rows whose weight is 0 or underflows."""
        texts, labels = validate_rows(texts, labels)
        groups = None if groups is None else _to_row_values(groups, "groups", len(texts))
        if weights is None:
            return LabeledRows(texts=texts, labels=labels, groups=groups)
        weights = _to_row_values(weights, "sample_weight", len(texts))
        if not all(isinstance(x, Real) and 0 <= float(x) <= _MAX_WEIGHT for x in weights):
            raise TextweaveError(
                "sample_weight must hold finite numbers that are not negative, and at most "
                f"{_MAX_WEIGHT:.1e}."
            )
        rows = LabeledRows(texts=texts, labels=labels, groups=groups, weights=weights)
        rows = rows.select([weight >= _MIN_WEIGHT for weight in weights])
        if labels.count(None) < len(labels) and rows.labels.count(None) == len(rows.labels):
            raise TextweaveError(
                f"sample_weight is zero, or under {_MIN_WEIGHT:.1e}, for every labeled row. "
                "A row of weight zero is removed, so at least one weight must be positive."
            )
        return rows

    def select(self, mask: Sequence[bool]) -> LabeledRows:
        return LabeledRows(
            texts=list(compress(self.texts, mask)),
            labels=list(compress(self.labels, mask)),
            groups=self.groups and list(compress(self.groups, mask)),
            weights=self.weights and list(compress(self.weights, mask)),
        )


def _to_row_values(column: object, name: str, row_count: int) -> list[Cell]:
    values = to_list(column, name)
    if len(values) != row_count:
        raise TextweaveError(f"There are {row_count:,} texts but {len(values):,} {name} values.")
    return values


def normalize_labels(labels: list[Cell]) -> list[Cell]:
    """Python scalars, or lists of them for multi-label data; None for an unlabeled row."""
    if set(map(type, labels)) == {str} and all(map(str.strip, set(labels))):
        return labels
    rows: list[Cell] = [
        list(map(_to_scalar, row)) if isinstance(row, _COLLECTION_TYPES) else _to_scalar(row)
        for row in labels
    ]
    if list not in set(map(type, rows)):
        return rows
    rows = [row if row is None or isinstance(row, list) else [row] for row in rows]
    return decode_indicator_rows(rows) or [
        row and [label for label in row if label is not None] for row in rows
    ]


def validate_rows(texts: object, labels: object) -> tuple[list[str], list[Cell]]:
    row_texts = to_texts(texts)
    if get_matrix_columns(labels):
        row_labels: list[Cell] = decode_indicator_matrix(labels)
    else:
        row_labels = normalize_labels(to_list(labels, "labels"))
    if len(row_texts) != len(row_labels):
        raise TextweaveError(f"There are {len(row_texts):,} texts but {len(row_labels):,} labels.")
    return row_texts, row_labels


def unpack_pair(pair: object, name: str) -> tuple[Cell, Cell]:
    if not (isinstance(pair, tuple | list) and len(pair) == 2):
        raise TextweaveError(f"{name} must be a pair: (texts, labels).")
    return pair[0], pair[1]


def split_labeled_rows(texts: object, labels: object) -> tuple[list[str], list[Cell], list[str]]:
    """The labeled texts, their labels, and the unlabeled texts."""
    texts, labels = validate_rows(texts, labels)
    if None not in labels:
        return texts, labels, []
    unlabeled = [text for text, label in zip(texts, labels, strict=True) if label is None]
    texts = [text for text, label in zip(texts, labels, strict=True) if label is not None]
    return texts, [label for label in labels if label is not None], unlabeled


def _to_scalar(label: object) -> Label | None:
    if isinstance(label, np.generic):
        label = label.item()
    if is_missing(label) or (isinstance(label, str) and not label.strip()):
        return None
    if not isinstance(label, Label) or label in (float("inf"), float("-inf")):
        raise TextweaveError(f"A label must be text, a number or a boolean, not {label!r:.60}.")
    return str.__str__(label) if isinstance(label, str) else label  # A subclass becomes `str`.


def get_label_key(label: Label) -> str:
    """Equal for spellings of one class. `1.0` equals `1`; `01` does not."""
    name = normalize_name(label)
    return match[1] if (match := _INTEGRAL_FLOAT.fullmatch(name)) else name


def _is_multilabel(labels: Sequence[RowLabel]) -> bool:
    return bool(labels) and isinstance(labels[0], list)


def list_classes(labels: Sequence[Cell]) -> list[Label]:
    classes = set(chain.from_iterable(labels) if _is_multilabel(labels) else labels)
    return sorted(classes, key=lambda label: (isinstance(label, str), label))


def encode_labels(labels: Sequence[Cell], classes: list[Label]) -> Targets:
    """Encodes the normalized labels of labeled rows, all of which are in `classes`."""
    class_indices = {label: index for index, label in enumerate(classes)}
    if not _is_multilabel(labels):
        ids = np.fromiter(map(class_indices.__getitem__, labels), np.int32, len(labels))
        return Targets(ids=ids[:, None], classes=classes, multilabel=False)
    ids = np.full((len(labels), max(1, *map(len, labels))), -1, np.int32)
    for row_index, row in enumerate(labels):
        indices = sorted({class_indices[label] for label in row})
        ids[row_index, : len(indices)] = indices
    return Targets(ids=ids, classes=classes, multilabel=True)


def encode_with_unseen_labels(
    labels: Sequence[Cell], classes: list[Label], multilabel: bool
) -> Targets:
    """Encodes labels by a model's `classes`, to which any other labels are appended."""
    rows = labels if _is_multilabel(labels) else [[label] for label in labels]
    if not multilabel and set(map(len, rows)) - {1}:
        raise TextweaveError("These rows hold lists of labels, but the model is single-label.")
    known, classes_by_key = set(classes), {get_label_key(label): label for label in classes}
    matches = {
        label: label if label in known else classes_by_key.setdefault(get_label_key(label), label)
        for label in list_classes(labels)
    }
    unseen = [label for label in dict.fromkeys(matches.values()) if label not in known]
    if _is_multilabel(labels) and len(unseen) == len(matches):
        _check_label_types(unseen, classes)
    rows = [[matches[label] for label in row] for row in rows]
    return encode_labels(rows if multilabel else [row[0] for row in rows], [*classes, *unseen])


def _check_label_types(labels: list[Label], classes: list[Label]) -> None:
    """The column order of an unnamed indicator matrix need not be the order of `classes`."""
    if {frozenset(map(type, labels)), frozenset(map(type, classes))} == {
        frozenset([int]),
        frozenset([str]),
    }:
        raise TextweaveError(
            f"The labels are {labels!r:.60}, but the model's classes are {classes!r:.60}. Column "
            "indices cannot be matched with names: give the labels in the form used in training."
        )


def validate_classes(classes: list[Label], labeled_count: int, row_count: int) -> None:
    if not labeled_count:
        raise TextweaveError(
            f"None of the {row_count:,} rows has a label. Label a few of each class."
        )
    if len(classes) < 2:
        raise TextweaveError(
            f"Training needs at least 2 classes, but the {labeled_count:,} labeled rows have "
            f"{'only one' if classes else 'none'}: {classes!r:.80}."
        )
    if len(classes) > limits.MAX_CLASSES:
        raise TextweaveError(
            f"The labels name {len(classes):,} classes; the limit is {limits.MAX_CLASSES:,}. "
            "Check that the label column is correct."
        )
    if labeled_count >= max(10, row_count / 2) and len(classes) > 0.9 * labeled_count:
        raise TextweaveError(
            f"Nearly every label is distinct: {len(classes):,} classes in {labeled_count:,} rows. "
            "Check that the label column is correct."
        )


def count_labels(labels: list[Cell]) -> Counter[Label]:
    has_lists = list in set(map(type, labels))
    counts = Counter(chain.from_iterable(filter(None, labels)) if has_lists else labels)
    counts.pop(None, None)
    return counts


def find_canonical_spellings(counts: Counter[Label]) -> dict[Label, Label]:
    """Maps variants to the most frequent spelling. Strings outrank numbers, and `1` `1.0`."""

    def get_rank(label: Label) -> tuple[bool, bool, int]:
        is_float = get_label_key(label) != normalize_name(label)
        return is_float, type(label) is not str, -counts[label]

    canonical: dict[str, Label] = {}
    spellings = {
        label: canonical.setdefault(
            get_label_key(label), label.strip() if type(label) is str else label
        )
        for label in sorted(counts, key=get_rank)
    }
    variants = {old: new for old, new in spellings.items() if old != new}
    if examples := [f"{old!r} as {new!r}" for old, new in variants.items()]:
        logger.info(
            f"Labels that differ only in spelling are one class: {', '.join(examples[:5])}."
        )
    return variants


def apply_spellings(labels: list[Cell], spellings: dict[Label, Label]) -> list[Cell]:
    if not spellings:
        return labels
    return [
        [spellings.get(x, x) for x in row] if isinstance(row, list) else spellings.get(row, row)
        for row in labels
    ]
