"""Writes Parquet. A column keeps its type, or is written as text if it mixes types."""

import tempfile
from collections.abc import Iterable
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import IO

import pyarrow as pa
from pyarrow import feather, parquet

from textweave.dataset.inputs import is_missing
from textweave.io.batch import Batch, to_cells
from textweave.io.cells import TypedCell, format_value
from textweave.runtime.errors import TextweaveError

_COMPATIBLE_TYPES: list[set[type]] = [{int, float}, {int, Decimal}]


def write_parquet(batches: Iterable[Batch], file: IO[bytes], _: str) -> None:
    """Spools the batches to disk, because a column's type can depend on the last one."""
    with tempfile.TemporaryDirectory() as directory:
        paths: list[Path] = []
        column_types: dict[str, set[pa.DataType]] = {}
        try:
            for index, batch in enumerate(batches):
                paths.append(Path(directory, str(index)))
                for field in _spool_batch(batch, paths[-1]):
                    column_types.setdefault(field.name, set()).add(field.type)
            schema = pa.schema(
                (name, _find_common_type(name, types, paths))
                for name, types in column_types.items()
            )
            with parquet.ParquetWriter(file, schema) as writer:
                for path in paths:
                    writer.write_table(_load_batch(path, schema))
        except (pa.ArrowException, UnicodeError) as error:
            raise TextweaveError(
                f"The Parquet file could not be written ({error}). Write JSON Lines."
            ) from None


def _spool_batch(batch: Batch, path: Path) -> pa.Schema:
    """Also stores the text of workbook cells, for columns that turn out to mix types."""
    arrays, texts = {}, {}
    for name, column in batch.items():
        arrays[name] = _to_array(to_cells(column)) if isinstance(column, list) else column
        if isinstance(column, list) and any(issubclass(t, TypedCell) for t in {*map(type, column)}):
            texts[name] = _to_string_array(to_cells(column))
    table = pa.table(arrays)
    feather.write_feather(table, path)
    feather.write_feather(pa.table(texts), path.with_suffix(".text"))
    return table.schema


def _get_value(cell: object) -> object:
    """The typed value of `cell`. NaN is a float, unlike the other missing values."""
    if isinstance(cell, TypedCell):
        return cell.value
    return None if not isinstance(cell, float) and is_missing(cell) else cell


def _to_array(cells: list[object]) -> pa.Array:
    is_plain = set(map(type, cells)) <= {str, int, float, type(None)}
    values = cells if is_plain else list(map(_get_value, cells))
    types = set(map(type, values)) - {type(None)}
    if types == {date, datetime}:
        values = [datetime.combine(x, time()) if type(x) is date else x for x in values]
    elif len(types) > 1 and types not in _COMPATIBLE_TYPES:
        return _to_string_array(cells)  # pyarrow would coerce True to 1.0, or 5 to a date.
    try:
        array = pa.array(values)
    except pa.ArrowException, OverflowError, UnicodeError:
        return _to_string_array(cells)
    has_empty_struct = "struct<>" in str(array.type)  # Parquet has no such type.
    return _to_string_array(cells) if has_empty_struct else array


def _to_string_array(cells: list[object]) -> pa.Array:
    texts = [
        None if is_missing(_get_value(x)) else format_value(x).encode(errors="backslashreplace")
        for x in cells
    ]
    return pa.array(texts, pa.string())


def _find_common_type(name: str, types: set[pa.DataType], paths: list[Path]) -> pa.DataType:
    """The type that holds column `name` of every batch exactly, or else string."""
    types = types - {pa.null()} or types
    if len(types) == 1:
        return next(iter(types))
    if types == {pa.date32(), pa.timestamp("us")}:
        return pa.timestamp("us")
    try:
        schemas = [pa.schema([(name, data_type)]) for data_type in sorted(types, key=str)]
        common_type = pa.unify_schemas(schemas, promote_options="permissive").field(name).type
        for table in map(feather.read_table, paths):
            if name in table.column_names:
                table[name].cast(common_type)  # Raises for an integer that a float would round.
    except pa.ArrowException:
        return pa.string()
    return common_type


def _load_batch(path: Path, schema: pa.Schema) -> pa.Table:
    table, texts = feather.read_table(path), feather.read_table(path.with_suffix(".text"))
    columns = []
    for field in schema:
        if field.name not in table.column_names:
            columns.append(pa.nulls(len(table), field.type))
        elif field.type != pa.string() or table[field.name].type == pa.string():
            columns.append(table[field.name].cast(field.type))
        elif field.name in texts.column_names:
            columns.append(texts[field.name])
        else:
            columns.append(_to_string_array(to_cells(table[field.name])))
    return pa.table(columns, schema=schema)
