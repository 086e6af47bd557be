"""Writes JSON Lines and JSON arrays."""

import json
from collections.abc import Iterable, Iterator
from typing import IO

from textweave.io.batch import ABSENT, Batch, to_cells, write_text
from textweave.io.cells import to_json_value

_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False)


def write_json_lines(batches: Iterable[Batch], file: IO[bytes], _: str) -> None:
    for batch in batches:
        write_text(file, "".join(f"{row}\n" for row in _encode_rows(batch)))


def write_json_array(batches: Iterable[Batch], file: IO[bytes], _: str) -> None:
    separator = "\n"
    file.write(b"[")
    for batch in batches:
        if rows := ",\n".join(_encode_rows(batch)):
            write_text(file, separator + rows)
            separator = ",\n"
    file.write(b"\n]\n")


def _encode_rows(batch: Batch) -> Iterator[str]:
    for row in zip(*map(_convert_column, batch.values()), strict=True):
        items = zip(batch, row, strict=True)
        yield _ENCODER.encode({name: value for name, value in items if value is not ABSENT})


def _convert_column(column: object) -> list[object]:
    values = column if isinstance(column, list) else to_cells(column)
    if set(map(type, values)) <= {str, int, bool, type(None)}:
        return values
    return [value if value is ABSENT else to_json_value(value) for value in values]
