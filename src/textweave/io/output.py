"""Writes batches of rows in the format that the file extension selects."""

import gzip
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import IO

from textweave.dataset.inputs import to_list
from textweave.io.batch import Batch, Writer, to_cells
from textweave.io.formats import get_extension
from textweave.io.writers.delimited import write_delimited
from textweave.io.writers.json import write_json_array, write_json_lines
from textweave.runtime.errors import TextweaveError, create_unknown_value_error
from textweave.runtime.files import check_output, open_atomic_writer
from textweave.runtime.terminal import escape_control_characters


def write_table(
    path: str | PathLike[str], columns: Mapping[str, Iterable[object]], label_sep: str = "|"
) -> None:
    """Write named columns to a file, atomically.

    Parameters
    ----------
    path : str or path-like
        The output file. Its extension selects the format: `.csv`, `.tsv`, `.txt`, `.json`,
        `.jsonl`, `.ndjson`, `.parquet` or `.xlsx`. A text format can also end in `.gz`.
    columns : mapping of str to array-like
        The values of each column, by name. All columns have the same length.
    label_sep : str, default="|"
        The separator that joins a list of labels in a CSV, TSV or Excel cell.

    Raises
    ------
    TextweaveError
        If the extension is unknown, the columns differ in length, or the data exceeds a limit of
        the format.
    """
    batch = {name: to_list(column, name) for name, column in columns.items()}
    lengths = {name: len(column) for name, column in batch.items()}
    if len(set(lengths.values())) > 1:
        raise TextweaveError(f"The columns must have equal lengths, not {lengths!r:.200}.")
    write_batches(Path(path).expanduser(), [batch], label_sep)


def write_batches(
    path: Path | None, batches: Iterable[Batch], label_sep: str, output_format: str = ""
) -> None:
    """Standard output (no path) gets CSV, unless `output_format` names another format."""
    write = get_writer(path, output_format)
    if path is None:
        is_terminal = sys.stdout.isatty()
        write(map(_escape_batch, batches) if is_terminal else batches, sys.stdout.buffer, label_sep)
        return
    with open_atomic_writer(path) as file:
        if path.suffix.lower() == ".gz":
            with gzip.open(file, "wb", compresslevel=4) as gzip_file:
                write(batches, gzip_file, label_sep)  # type: ignore[arg-type]
        else:
            write(batches, file, label_sep)


def check_table_outputs(paths: Sequence[Path], inputs: Sequence[Path | None]) -> None:
    for path in paths:
        check_output(path, inputs if path.exists() else [])
        get_writer(path)
    if len({path.resolve() for path in paths}) < len(paths):
        raise TextweaveError("Two outputs have the same name. Output paths must be distinct.")


def get_writer(path: Path | None, output_format: str = "") -> Writer:
    if output_format and path and get_extension(path) not in ("", output_format):
        raise TextweaveError(f"{path} is not named as a {output_format} file. Omit `format`.")
    output_format = output_format or (path and get_extension(path)) or "csv"
    if path and path.suffix.lower() == ".gz" and output_format in ("parquet", "xlsx"):
        raise TextweaveError(f"A .{output_format} file is already compressed. Omit .gz.")
    if output_format not in OUTPUT_FORMATS:
        raise create_unknown_value_error("output format", output_format, OUTPUT_FORMATS)
    return OUTPUT_FORMATS[output_format]


def _escape_batch(batch: Batch) -> Batch:
    return {
        escape_control_characters(name): list(map(_escape_value, to_cells(column)))
        for name, column in batch.items()
    }


def _escape_value(value: object) -> object:
    if isinstance(value, list):
        return list(map(_escape_value, value))
    if isinstance(value, str) and not value.isprintable():
        return escape_control_characters(value)
    return value


# pyarrow and XlsxWriter are slow to import, so their writers are imported on first use.
def _write_parquet(batches: Iterable[Batch], file: IO[bytes], label_sep: str) -> None:
    from textweave.io.writers.parquet import write_parquet

    write_parquet(batches, file, label_sep)


def _write_excel(batches: Iterable[Batch], file: IO[bytes], label_sep: str) -> None:
    from textweave.io.writers.excel import write_excel

    write_excel(batches, file, label_sep)


OUTPUT_FORMATS: dict[str, Writer] = {
    "csv": partial(write_delimited, separator=","),
    "tsv": partial(write_delimited, separator="\t"),
    "txt": partial(write_delimited, separator="\t"),
    "jsonl": write_json_lines,
    "ndjson": write_json_lines,
    "json": write_json_array,
    "parquet": _write_parquet,
    "xlsx": _write_excel,
}
