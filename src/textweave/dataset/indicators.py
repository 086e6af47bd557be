"""Decodes indicator matrices, which have one 0/1 column for each label, to lists of labels."""

from collections.abc import Mapping, Sequence
from itertools import chain, compress
from typing import Any

import numpy as np

from textweave.dataset.inputs import Cell, get_shape, is_missing, to_list
from textweave.dataset.targets import Label
from textweave.runtime.errors import TextweaveError
from textweave.runtime.progress import logger

type LabelLists = list[list[Label] | None]

_BOOLEAN_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "x", "\u2713", "\u2714", "\u2611"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "\u2610"), 0.0),
}


def parse_indicator(cell: object) -> float | None:
    """The numeric value of a number or a boolean word, NaN for a blank cell, otherwise None."""
    text = "" if is_missing(cell) else str(cell).strip().casefold()
    try:
        return _BOOLEAN_WORDS[text] if text in _BOOLEAN_WORDS else float(text or "nan")
    except ValueError:
        return None


def decode_indicator_columns(columns: Mapping[Cell, list[Cell]]) -> LabelLists:
    """The names of each row's true columns; None for a row that is blank in every column."""
    matrix = np.column_stack([_parse_column(name, cells) for name, cells in columns.items()])
    is_unlabeled = np.isnan(matrix).all(axis=1)
    if is_unlabeled.any():
        logger.info(
            f"{is_unlabeled.sum():,} rows are blank in every label column, and so unlabeled. "
            "Write 0 in a row where no label applies."
        )
    return [
        None if is_blank else list(compress(columns, row))
        for row, is_blank in zip((matrix == 1).tolist(), is_unlabeled.tolist(), strict=True)
    ]


def get_matrix_columns(labels: object) -> list[Label] | None:
    """The label of each column if `labels` is an array, sparse matrix or data frame of several."""
    shape = get_shape(labels)
    if len(shape) != 2 or shape[1] < 2:
        return None
    return _get_column_names(labels) or list(range(shape[1]))


def _get_column_names(matrix: object) -> list[Cell] | None:
    names = getattr(matrix, "column_names", getattr(matrix, "columns", None))
    return None if names is None else to_list(names, "label columns")


def decode_indicator_matrix(matrix: Any) -> LabelLists:
    """Decodes a data frame by column name, and a dense or sparse array by column index."""
    if (names := _get_column_names(matrix)) is not None:
        if len(set(names)) < len(names):
            raise TextweaveError(f"labels has duplicate column names: {names!r:.200}.")
        return decode_indicator_columns({name: to_list(matrix[name], "labels") for name in names})
    if not hasattr(matrix, "tocsr"):
        return decode_indicator_columns(dict(enumerate(np.asarray(matrix).T.tolist())))
    rows = matrix.tocsr(copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    if len(invalid := np.flatnonzero(rows.data != 1)):
        raise _create_value_error(int(rows.indices[invalid[0]]), rows.data[invalid[0]].item())
    return list(rows.tolil().rows)


def decode_indicator_rows(rows: Sequence[list[Cell] | None]) -> LabelLists | None:
    """The column indices of each row's ones, or None if `rows` are lists of labels."""
    vectors = [row for row in rows if row]
    values = [_parse_vector_item(item) for item in set(chain.from_iterable(vectors))]
    widths = set(map(len, vectors))
    if max(widths, default=0) < 2 or not all(x is not None and not abs(x) > 1 for x in values):
        return None
    if max(widths) == 2 and (len(widths) > 1 or all(map(_is_id_pair, vectors))):
        return None
    if len(widths) > 1:
        if all(len(set(row)) == len(row) for row in vectors):
            return None
        raise TextweaveError(
            f"The labels are indicator vectors of unequal lengths, from {min(widths)} to "
            f"{max(widths)}. Each needs one 0 or 1 for every class."
        )
    decoded = iter(decode_indicator_columns(dict(enumerate(map(list, zip(*vectors, strict=True))))))
    return [next(decoded) if row else row for row in rows]


def _parse_vector_item(item: Label) -> float | None:
    """In a list, `x`, `y` or `no` is a class name."""
    is_name = isinstance(item, str) and item.isalpha() and item.lower() not in ("true", "false")
    return None if is_name else parse_indicator(item)


def _is_id_pair(row: list[Cell]) -> bool:
    """The decoded form of `[1, 1]` is `[0, 1]`, which a second decoding must not change."""
    return list(map(str, row)) == ["0", "1"]


def _parse_column(name: Label, cells: list[Cell]) -> np.ndarray:
    try:
        values = {cell: parse_indicator(cell) for cell in dict.fromkeys(cells)}
    except TypeError:
        raise _create_value_error(name, next(x for x in cells if x.__hash__ is None)) from None
    for cell, value in values.items():
        if value is None or not (value in (0, 1) or np.isnan(value)):
            raise _create_value_error(name, cell)
    return np.fromiter(map(values.__getitem__, cells), np.float16, len(cells))


def _create_value_error(name: Label, cell: object) -> TextweaveError:
    return TextweaveError(
        f"Label column {name!r} contains {cell!r:.40}. With one column for each label, a value "
        "must be 0/1, true/false, yes/no or x/blank. Otherwise give one label column, with a "
        "label or a list of labels for each row."
    )
