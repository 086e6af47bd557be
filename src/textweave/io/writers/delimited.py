"""Writes CSV and TSV."""

import codecs
import shutil
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from tempfile import SpooledTemporaryFile
from typing import IO

from textweave.io.batch import Batch, align_columns, to_cells, write_text
from textweave.io.cells import to_delimited_value
from textweave.io.formula_guard import find_formula_indices, format_rows

_SPOOL_MEMORY_BYTES = 2**23


def write_delimited(
    batches: Iterable[Batch], file: IO[bytes], label_sep: str, separator: str
) -> None:
    chunks = _format_batches(batches, separator, label_sep)
    if file.seekable() and file is not getattr(sys.stdout, "buffer", None):
        chunks = _write_bom_if_needed(chunks, file)
    for chunk in chunks:
        write_text(file, chunk)


def _write_bom_if_needed(chunks: Iterator[str], file: IO[bytes]) -> Iterator[str]:
    """Write the leading ASCII chunks, after a BOM if any chunk is not ASCII. Return the rest.

    Excel needs the BOM to decode UTF-8. An ASCII file omits it, because other programs read it
    as part of the first column name.
    """
    with SpooledTemporaryFile(_SPOOL_MEMORY_BYTES) as spool:
        for chunk in chunks:
            if not chunk.isascii():
                file.write(codecs.BOM_UTF8)
                chunks = chain([chunk], chunks)
                break
            spool.write(chunk.encode())
        spool.seek(0)
        shutil.copyfileobj(spool, file)
    return chunks


def _format_batches(batches: Iterable[Batch], separator: str, label_sep: str) -> Iterator[str]:
    for index, batch in enumerate(align_columns(batches)):
        header = "" if index else _format_columns([[name] for name in batch], separator)
        columns = [_flatten_column(to_cells(column), label_sep) for column in batch.values()]
        yield header + _format_columns(columns, separator)


def _flatten_column(column: list[object], label_sep: str) -> list[object]:
    """Return a copy of `column` with only strings, numbers and None."""
    if set(map(type, column)) <= {str, int, float, bool, type(None)}:
        return column.copy()
    return [to_delimited_value(cell, label_sep) for cell in column]


def _format_columns(columns: list[list[object]], separator: str) -> str:
    """Guard the formulas of `columns` in place and serialize the rows."""
    guarded_rows: set[int] = set()
    for column in columns:
        for index in find_formula_indices(column):
            column[index] = f"'{column[index]}"
            guarded_rows.add(index)
    rows = list(zip(*columns, strict=True))
    return "".join(
        format_rows(map(rows.__getitem__, indices), separator, quote_all)
        for quote_all, indices in groupby(range(len(rows)), guarded_rows.__contains__)
    )
