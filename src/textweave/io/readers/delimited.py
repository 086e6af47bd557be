"""CSV and TSV."""

import codecs
from collections.abc import Iterator
from itertools import islice

from textweave.io.batch import Batch, ReadOptions, count_rows
from textweave.io.readers.dialect import Dialect, detect_dialect, parse_records
from textweave.io.readers.grid import Grid, RowError, transpose_rows
from textweave.io.source import TextSource

# Below this size, importing pyarrow takes longer than it saves.
LARGE_FILE_BYTES = 2**22


def read_delimited(
    source: TextSource, options: ReadOptions, default_separator: str = ","
) -> Iterator[Batch]:
    is_large = bool(source.path and source.path.stat().st_size >= LARGE_FILE_BYTES)
    dialect = detect_dialect(
        source, options, default_separator, is_large or not source.is_rereadable
    )
    try:
        records = parse_records(source.lines(), dialect, source.name)
        grid = Grid(records, options, source.name, dialect.separator)
        if is_large and grid.is_rectangular and _is_arrow_compatible(source, dialect):
            yield from _read_with_arrow(source, grid, dialect.separator)
        else:
            yield from transpose_rows(grid.read_rows(), grid.names)
    except RowError as error:
        raise RowError(f"{error} For other quoting, set `quote` or `escape`.") from None
    grid.log_notices()


def _is_arrow_compatible(source: TextSource, dialect: Dialect) -> bool:
    is_utf8 = codecs.lookup(source.encoding).name in ("utf-8", "utf-8-sig")
    return is_utf8 and dialect == Dialect(dialect.separator) and dialect.separator.isascii()


def _read_with_arrow(source: TextSource, grid: Grid, separator: str) -> Iterator[Batch]:
    from textweave.io.readers.arrow_csv import read_well_formed_prefix

    row_count = 0
    for batch in read_well_formed_prefix(source, grid, separator):
        if batch is None:
            yield from transpose_rows(islice(grid.read_rows(), row_count, None), grid.names)
        else:
            row_count += count_rows(batch)
            yield batch
