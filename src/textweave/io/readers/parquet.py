"""Reads a Parquet file or directory. Columns stay Arrow arrays, so their types pass through."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import parquet

from textweave.io.batch import BATCH_CHARACTERS, BATCH_ROWS, Batch, make_unique_name
from textweave.io.readers.parquet_directory import list_part_files
from textweave.runtime import limits
from textweave.runtime.errors import TextweaveError

_SAMPLE_ROWS = 16
# Spark's INT96 timestamps include dates such as 9999-12-31, which overflow in nanoseconds.
_INT96_UNIT = "us"


def read_parquet(path: Path) -> Iterator[Batch]:
    """At least one batch, which is empty if there are no rows."""
    try:
        is_directory = path.is_dir()
        files = list_part_files(path) if is_directory else [path]
        compressed_size, decoded_size = sum(file.stat().st_size for file in files), 0
        for table in _read_directory(path, files) if is_directory else _read_file(path):
            decoded_size += table.nbytes
            limits.check_compression_ratio(str(path), compressed_size, decoded_size)
            yield _to_batch(table)
    except (pa.ArrowException, OSError) as error:
        raise TextweaveError(f"{path} is not a readable Parquet dataset: {error}") from None


def _read_file(path: Path) -> Iterator[pa.Table]:
    with parquet.ParquetFile(
        path, pre_buffer=False, coerce_int96_timestamp_unit=_INT96_UNIT
    ) as file:
        row_groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
        declared_size = sum(row_group.total_byte_size for row_group in row_groups)
        limits.check_compression_ratio(str(path), path.stat().st_size, declared_size)
        sample = next(file.iter_batches(_SAMPLE_ROWS), None)
        if sample is None:
            yield file.schema_arrow.empty_table()
            return
        batch_size = min(BATCH_ROWS, BATCH_CHARACTERS * len(sample) // max(1, sample.nbytes) + 1)
        yield from map(pa.table, file.iter_batches(batch_size))


def _read_directory(directory: Path, files: list[Path]) -> Iterator[pa.Table]:
    """The rows of all `files` in the union of their schemas, followed by the partition columns."""
    from pyarrow import dataset

    partition_names = dict.fromkeys(
        unquote(name.partition("=")[0])
        for file in files
        for name in file.relative_to(directory).parent.parts
        if "=" in name
    )
    # Type inference would read the partition label=01 as the integer 1.
    partition_schema = pa.schema([(name, pa.string()) for name in partition_names])
    fragments = dataset.dataset(
        [file.absolute().as_posix() for file in files],
        format=dataset.ParquetFileFormat(coerce_int96_timestamp_unit=_INT96_UNIT),
        partitioning=dataset.partitioning(partition_schema, flavor="hive"),
        partition_base_dir=directory.absolute().as_posix(),
        schema=partition_schema,
    ).get_fragments()
    file_schemas, partitions = [], {}
    for fragment in fragments:
        file_schemas.append(fragment.physical_schema)
        partitions[Path(fragment.path)] = dataset.get_partition_keys(fragment.partition_expression)
    file_schema = pa.unify_schemas(file_schemas, promote_options="permissive")
    partition_fields = [field for field in partition_schema if field.name not in file_schema.names]
    schema = pa.schema([field.with_nullable(True) for field in (*file_schema, *partition_fields)])
    is_empty = True
    for path, partition_values in partitions.items():
        for table in filter(len, _read_file(path)):
            is_empty = False
            yield _conform_table(table, schema, partition_values)
    if is_empty:
        yield schema.empty_table()


def _conform_table(
    table: pa.Table, schema: pa.Schema, partition_values: dict[str, str | None]
) -> pa.Table:
    columns = [
        table[name]
        if name in table.column_names
        else pa.repeat(partition_values.get(name), len(table))
        for name in schema.names
    ]
    return pa.table(columns, names=schema.names).cast(schema)


def _to_batch(table: pa.Table) -> Batch:
    batch: Batch = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        batch[make_unique_name(name, batch)] = column
    return batch
