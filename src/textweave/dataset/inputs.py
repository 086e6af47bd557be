"""Converts lists, arrays and series to lists of values and texts, and normalizes names."""

import unicodedata
from collections.abc import Iterable, Mapping, Set
from numbers import Real
from typing import Any

from textweave.runtime import limits
from textweave.runtime.errors import TextweaveError

type Cell = Any  # The file or the caller's library determines the type.

# Compared by name, because pandas is optional and `io` imports this package.
_MISSING_TYPE_NAMES = ("NAType", "NaTType", "ErrorCell")


def to_list(column: object, name: str) -> list[Cell]:
    """The values of an iterable, an array, a series or a one-column matrix, as Python objects."""
    if type(column) is list:
        return column
    if isinstance(column, str | bytes | Mapping | Set) or not isinstance(column, Iterable):
        raise TextweaveError(
            f"{name} must be a list or a column, not one {type(column).__name__}. "
            "Wrap a single value in a list."
        )
    if len(shape := get_shape(column)) > 1:
        if shape[1] != 1:
            raise TextweaveError(f"{name} has {shape[1]} columns. Pass one column.")
        import numpy as np  # `--help` imports this module and must not load NumPy.

        column = np.asarray(column.toarray() if hasattr(column, "toarray") else column)[:, 0]
    # narwhals covers neither NumPy arrays nor `pyarrow.Array`, so the methods are probed.
    for method_name in ("to_pylist", "to_list", "tolist"):
        if hasattr(column, method_name):
            return list(getattr(column, method_name)())
    return list(column)


def get_shape(value: object) -> tuple[int, ...]:
    """The shape of an array, a sparse matrix or a data frame; empty for any other value."""
    return getattr(value, "shape", ())


def is_missing(value: object) -> bool:
    if isinstance(value, Real):
        return bool(value != value)
    return value is None or type(value).__name__ in _MISSING_TYPE_NAMES


def to_texts(column: object, name: str = "texts", first_row: int = 1) -> list[str]:
    """Numbers become strings, and missing values become empty strings."""
    texts = to_list(column, name)
    if set(map(type, texts)) - {str}:
        texts = [_to_text(value, name, number) for number, value in enumerate(texts, first_row)]
    if max(map(len, texts), default=0) > limits.MAX_TEXT_CHARACTERS:
        row_number, text = max(enumerate(texts, first_row), key=lambda pair: len(pair[1]))
        raise TextweaveError(
            f"Row {row_number} of {name} has {len(text):,} characters; the limit is "
            f"{limits.MAX_TEXT_CHARACTERS:,}. Split that text."
        )
    return texts


def _to_text(value: object, name: str, row_number: int) -> str:
    if is_missing(value):
        return ""
    if isinstance(value, str | Real):
        return str(value)
    raise TextweaveError(f"Row {row_number} of {name} is of type {type(value).__name__}, not text.")


def normalize_unicode(text: str) -> str:
    """NFKC and case folding. Unlike the tokenizer's form, it does not depend on a version."""
    return unicodedata.normalize("NFKC", text).casefold()


def normalize_name(name: object) -> str:
    """Equal for names that differ only in case, width, outer spaces or Unicode form."""
    text = str(int(name)) if isinstance(name, float) and name.is_integer() else str(name)
    return normalize_unicode(text).strip(" \t\r\n\ufeff\u200b")
