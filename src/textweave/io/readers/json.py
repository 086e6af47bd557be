"""Reads JSON Lines and JSON arrays of rows."""

import json
from collections.abc import Iterable, Iterator
from operator import itemgetter

from textweave.dataset.inputs import Cell
from textweave.io.batch import ABSENT, Batch, JsonBatch, batch_rows
from textweave.io.source import TextSource
from textweave.runtime import limits
from textweave.runtime.errors import TextweaveError

type _Row = tuple[int, dict[str, Cell], int]  # Row number, cells and character count

_DECODER = json.JSONDecoder(strict=False)


def read_json(source: TextSource) -> Iterator[Batch]:
    first_line = next(filter(str.strip, source.peek_head(20 if source.is_rereadable else 1)), "")
    if not first_line:
        raise TextweaveError(f"{source.name} is empty.")
    if first_line.lstrip().startswith("["):
        rows = list(_read_array(source))
        return _create_batches(rows, _collect_keys(rows), "item")
    # A key may first appear on the last line, after the output header has been written.
    keys = _collect_keys(_read_lines(source)) if source.is_rereadable else {}
    return _create_batches(_read_lines(source), keys, "line")


def _collect_keys(rows: Iterable[_Row]) -> dict[str, Cell]:
    keys: dict[str, Cell] = {}
    for _, cells, _ in rows:
        keys.update(cells)
    return keys


def _create_batches(rows: Iterable[_Row], keys: dict[str, Cell], unit: str) -> Iterator[Batch]:
    for batch in batch_rows(rows, itemgetter(2)):
        keys |= _collect_keys(batch)
        columns = {key: [cells.get(key, ABSENT) for _, cells, _ in batch] for key in keys}
        yield JsonBatch(columns, [number for number, _, _ in batch], unit)


def _read_lines(source: TextSource) -> Iterator[_Row]:
    for number, line in enumerate(source.lines(), 1):
        if line.strip():
            value = _parse_json(line.lstrip("\ufeff"), source.name, number)
            yield number, _to_object(value, source.name, "Line", number), len(line)


def _read_array(source: TextSource) -> Iterator[_Row]:
    if source.path:
        limits.check_file_size(source.name, source.path.stat().st_size)
    text = "".join(source.lines())
    values = _parse_json(text, source.name, 1)
    for number, value in enumerate(values, 1):
        yield number, _to_object(value, source.name, "Item", number), len(text) // len(values)


def _parse_json(text: str, source: str, first_line: int) -> Cell:
    try:
        value = _DECODER.decode(text.rstrip())
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise TextweaveError(f"Line {line} of {source} is not valid JSON: {error.msg}.") from None
    except ValueError:
        raise TextweaveError(f"Line {first_line} of {source} holds too long a number.") from None
    except RecursionError:
        raise _create_depth_error(source, first_line) from None
    if text.count("[") + text.count("{") > limits.MAX_JSON_DEPTH < _compute_depth(value):
        raise _create_depth_error(source, first_line)
    return value


def _compute_depth(value: object) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, list | dict)]:
        level = [x for item in level for x in (item.values() if isinstance(item, dict) else item)]
        depth += 1
    return depth


def _create_depth_error(source: str, line: int) -> TextweaveError:
    return TextweaveError(
        f"Line {line} of {source} exceeds the nesting limit of {limits.MAX_JSON_DEPTH} levels."
    )


def _to_object(value: object, source: str, unit: str, number: int) -> dict[str, Cell]:
    if isinstance(value, str):
        return {"text": value}
    if not isinstance(value, dict):
        raise TextweaveError(
            f'{unit} {number} of {source} is not an object such as {{"text": "..."}}.'
        )
    return value or {"text": ABSENT}
