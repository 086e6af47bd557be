"""Parses the well-formed prefix of a large UTF-8 file with pyarrow.

pyarrow accepts stray quotes and does not track line numbers. So parsing stops before the first
block that needs an error, a notice or a repair, and the caller continues with the csv module.
"""

import codecs
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute, csv

from textweave.io.batch import BATCH_ROWS, Batch
from textweave.io.formula_guard import is_guarded
from textweave.io.readers.grid import Grid, get_cell_key
from textweave.io.source import TextSource

# Below MAX_TEXT_CHARACTERS, so no field of a block can exceed that limit.
BLOCK_BYTES = 2**21
_QUOTE = ord('"')
_MAX_DICTIONARY_CELL_BYTES = 24


def read_well_formed_prefix(
    source: TextSource, grid: Grid, separator: str
) -> Iterator[Batch | None]:
    """Yield batches of data rows, and then None if the csv module must parse the remainder."""
    header_size = len("".join(source.peek_head(grid.first_data_line - 1)).encode())
    with source.open_bytes() as stream:
        start = stream.read(header_size + len(codecs.BOM_UTF8))
        pending = start.removeprefix(codecs.BOM_UTF8)[header_size:]
        while block := pending + stream.read(BLOCK_BYTES - len(pending)):
            if len(block) < BLOCK_BYTES and not block.endswith(b"\n"):
                block += b"\n"
            size = _measure_complete_records(block, separator)
            batches = _parse_block(memoryview(block)[:size], grid, separator) if size else None
            if batches is None:
                yield None
                return
            yield from batches
            pending = block[size:]


def _measure_complete_records(block: bytes, separator: str) -> int:
    """Return the size of the complete records of `block`, or 0 if any quote is not RFC 4180."""
    if block.startswith(codecs.BOM_UTF8):  # pyarrow would drop it from the cell.
        return 0
    end = block.rfind(b"\n") + 1
    if _QUOTE not in block:
        return end
    data = np.frombuffer(block, np.uint8)
    quotes: NDArray[np.intp] = np.flatnonzero(data[:end] == _QUOTE)
    while (quote_count := int(quotes.searchsorted(end))) % 2:
        end = block.rfind(b"\n", 0, quotes[quote_count - 1]) + 1
    is_boundary = np.zeros(256, bool)
    is_boundary[list(f'{separator}"\r\n'.encode())] = True
    opening, closing = quotes[0:quote_count:2], quotes[1:quote_count:2]
    neighbors = np.concatenate([opening[opening > 0] - 1, closing + 1])
    return end if is_boundary[data[neighbors]].all() else 0


def _parse_block(block: memoryview, grid: Grid, separator: str) -> list[Batch] | None:
    """Return None unless every row is valid UTF-8 data with the expected field count."""
    column_types = dict.fromkeys(grid.names, pa.string())
    try:
        table = csv.read_csv(
            pa.BufferReader(block),
            csv.ReadOptions(column_names=grid.names, use_threads=False, block_size=2 * BLOCK_BYTES),
            # newlines_in_values only affects splitting into blocks, and this is a single block.
            csv.ParseOptions(delimiter=separator),
            # The conversion to str validates UTF-8.
            csv.ConvertOptions(column_types=column_types, check_utf8=False),
        )
        if _has_non_data_row(table, grid) or _has_guard(table):
            return None
        return [
            dict(zip(grid.names, map(_to_strings, batch.columns), strict=True))
            for batch in table.to_batches(BATCH_ROWS)
        ]
    except pa.ArrowInvalid, UnicodeDecodeError:
        return None


def _has_non_data_row(table: pa.Table, grid: Grid) -> bool:
    """Whether a row may be blank or a repeated header. The smallest column is tested first."""
    if table.num_columns == 1:
        return False
    for name in sorted(grid.names, key=lambda name: table[name].nbytes):
        values = table[name].unique()
        indices = [
            index
            for index, value in enumerate(values.to_pylist())
            if get_cell_key(value) in grid.non_data_keys
        ]
        if not indices:
            return False
        table = table.filter(compute.is_in(table[name], values.take(indices)))
    return True


def _has_guard(table: pa.Table) -> bool:
    return any(
        any(map(is_guarded, column.filter(compute.starts_with(column, "'")).to_pylist()))
        for column in table.columns
    )


def _to_strings(column: pa.StringArray) -> list[str]:
    """Equal short cells, such as labels, share one string, which saves allocation and hashing."""
    if column.nbytes > _MAX_DICTIONARY_CELL_BYTES * len(column):
        return column.to_pylist()
    encoded = column.dictionary_encode()
    values = np.array(encoded.dictionary.to_pylist(), object)
    return values[np.from_dlpack(encoded.indices).astype(np.intp)].tolist()
