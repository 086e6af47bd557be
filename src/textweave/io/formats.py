"""Selects the reader for a path, by its extension or else by its first lines."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from textweave.dataset.inputs import normalize_name
from textweave.io.batch import Batch, ReadOptions
from textweave.io.readers.delimited import read_delimited
from textweave.io.readers.dialect import SEPARATOR_PATTERN
from textweave.io.readers.directory import read_directory
from textweave.io.readers.json import read_json
from textweave.io.readers.lines import (
    LABEL_PATTERN,
    LABEL_PREFIX,
    get_corpus_path,
    read_fasttext,
    read_lines,
    read_textgcn,
)
from textweave.io.readers.parquet_directory import is_parquet_directory
from textweave.io.source import TextSource
from textweave.runtime.errors import TextweaveError

_WORKBOOK_EXTENSIONS = ("xlsx", "xlsm", "xlsb", "xls", "ods")
_PARQUET_EXTENSIONS = ("parquet", "pq")
_JSON_START = re.compile(r'\s*(\{\s*"[^"]*"\s*:|\[\s*(\{|$))')
_COLUMN_NAME = r"[A-Za-z_][\w-]*( [\w-]+)?"
_COLUMN_NAMES = re.compile(rf"({_COLUMN_NAME})?([,;\t]{_COLUMN_NAME})+", re.ASCII)
_SUPPORTED_FORMATS = (
    "CSV, TSV, JSON, JSON Lines, Parquet, Excel, fastText, TextGCN, one text per line, "
    "or one directory per label"
)
# Format name: (extensions, pattern for the start of the file)
_UNSUPPORTED_FORMATS: dict[str, tuple[str, bytes | None]] = {
    "ARFF": ("arff", rb"(?is:\s*(%[^\n]*\n\s*)*+@relation\s.*\n\s*@attribute\s)"),
    "HTML": ("html htm xhtml", rb"(?i:\s*<(!doctype html|html|table)\b[^>]*>\s*(<head|<tr|\n))"),
    "XML": ("xml xrff", rb"\s*<\?xml\s"),
    "SQLite": ("sqlite sqlite3", rb"SQLite format 3\0"),
    "database": ("db mdb accdb duckdb dbf sql", None),
    "SPSS": ("sav zsav por", rb"\$FL[23]@\(#\)"),
    "Stata": ("dta", rb"<stata_dta>"),
    "SAS": ("sas7bdat xpt", None),
    "R data": ("rds rda rdata", None),
    "MATLAB": ("mat", rb"MATLAB \d\.\d MAT-file"),
    "Arrow or Feather": ("arrow feather", rb"ARROW1\0"),
    "Avro": ("avro", rb"Obj\x01"),
    "ORC": ("orc", None),
    "HDF5": ("h5 hdf5", rb"\x89HDF"),
    "NumPy": ("npy npz", rb"\x93NUMPY"),
    "pickle": ("pkl pickle joblib", rb"\x80[\x02-\x05]"),
    "spaCy DocBin": ("spacy", None),
    "YAML": ("yaml yml", None),
    "PDF": ("pdf", rb"%PDF-\d"),
    "word processor": ("doc docx odt rtf", rb"\{\\rtf1"),
    "Apple Numbers": ("numbers", None),
    "image": ("png jpg jpeg gif", rb"\x89PNG|\xff\xd8\xff"),
    "archive": (
        "7z rar tar tgz bz2 xz zst",
        rb"7z\xbc\xaf|Rar!\x1a|BZh\d1AY&SY|\xfd7zXZ|\x28\xb5\x2f\xfd",
    ),
    "ZIP archive": ("zip", None),
}
# Supported formats whose readers are selected by extension.
_MISNAMED_FORMATS = {
    b"PK\x03\x04": "a ZIP archive or an Excel workbook. Extract it, or rename it to .xlsx",
    b"\xd0\xcf\x11\xe0": "a Microsoft Office file. If it is a workbook, rename it to .xls",
    b"PAR1\x15": "a Parquet file. Rename it to .parquet",
}
_SIGNATURE_BYTES = 2**14


class OpenedRows(NamedTuple):
    batches: Iterator[Batch]
    has_header: bool = False  # Whether the first row of the file gave the column names
    has_split: bool = False


def get_extension(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix.lstrip(".")


def open_rows(path: Path | None, options: ReadOptions, labeled: bool = False) -> OpenedRows:
    """Open `path`, or standard input if it is None, as batches of rows."""
    if path and not path.exists():
        raise TextweaveError(f"There is no file {path}.")
    extension, source = get_extension(path) if path else "", TextSource(path, options.encoding)
    if path and is_parquet_directory(path):
        from textweave.io.readers.parquet import read_parquet

        return OpenedRows(batches=read_parquet(path))
    if path and path.is_dir():
        batches, has_split = read_directory(path, options.encoding)
        return OpenedRows(batches=batches, has_split=has_split)
    expects_text = extension not in _WORKBOOK_EXTENSIONS + _PARQUET_EXTENSIONS
    _reject_unsupported_format(source, extension, expects_text)
    if path and extension in _PARQUET_EXTENSIONS:
        from textweave.io.readers.parquet import read_parquet

        return OpenedRows(batches=read_parquet(path))
    if path and extension in _WORKBOOK_EXTENSIONS:
        from textweave.io.readers.excel import read_excel

        return OpenedRows(batches=read_excel(path, options), has_header=options.header)
    if extension in ("json", "jsonl", "ndjson"):
        return OpenedRows(batches=read_json(source))
    if extension in ("csv", "tsv", "tab"):
        is_header_expected = options.header and not options.label
        if is_header_expected and "".join(source.peek_head(1)).startswith(LABEL_PREFIX):
            return OpenedRows(batches=read_fasttext(source))
        separator = "," if extension == "csv" else "\t"
        return OpenedRows(
            batches=read_delimited(source, options, separator), has_header=options.header
        )
    return _open_by_content(source, options, labeled)


def _open_by_content(source: TextSource, options: ReadOptions, labeled: bool) -> OpenedRows:
    # A pipe is classified by its first line, because waiting for more would delay the output.
    head = [
        line for line in source.peek_head(10 if source.is_rereadable else 1) if line.strip()
    ] or [""]
    if _JSON_START.match(head[0]):
        return OpenedRows(batches=read_json(source))
    label = LABEL_PATTERN.search(head[0])
    if label and (options.header or not SEPARATOR_PATTERN.search(label[1])):
        return OpenedRows(batches=read_fasttext(source))
    tab_counts = {line.count("\t") for line in head}
    if source.path and tab_counts == {2} and get_corpus_path(source.path).is_file():
        corpus = TextSource(get_corpus_path(source.path), options.encoding)
        return OpenedRows(batches=read_textgcn(source, corpus), has_split=True)
    is_tabular = len(head) > 1 and len(tab_counts) == 1 and tab_counts != {0}
    has_table_options = options.text or options.quote or options.escape
    if labeled or has_table_options or is_tabular or _starts_with_header(head, options):
        return OpenedRows(batches=read_delimited(source, options), has_header=options.header)
    return OpenedRows(batches=read_lines(source))


def _starts_with_header(head: list[str], options: ReadOptions) -> bool:
    """Whether the first line is column names, as opposed to a sentence with a comma."""
    line = head[0].replace('"', "").rstrip()
    if line.lower().startswith("sep="):
        return True
    cells = SEPARATOR_PATTERN.split(line)
    names = {normalize_name(cell).strip("'") for cell in cells}
    if set(map(normalize_name, options.default_text)) <= names:
        is_spaced_like_prose = any(cell.startswith(" ") for cell in cells[1:])
        stripped_cells = set(map(str.strip, cells))
        are_identifiers = all(map(str.isidentifier, stripped_cells))
        return (
            not is_spaced_like_prose
            or normalize_name(options.default_label) in names
            or (are_identifiers and set(options.default_text) <= stripped_cells)
        )
    has_separators = len(head) == 1 or any(map(SEPARATOR_PATTERN.search, head[1:]))
    return bool(_COLUMN_NAMES.fullmatch(line)) and has_separators


def _reject_unsupported_format(source: TextSource, extension: str, expects_text: bool) -> None:
    """Raise an error that names the format, if the extension or signature has no reader."""
    prefix = b""
    if source.is_rereadable:
        with source.open_bytes() as stream:
            prefix = stream.read(_SIGNATURE_BYTES).removeprefix(b"\xef\xbb\xbf")
    for name, (extensions, signature) in _UNSUPPORTED_FORMATS.items():
        if extension in extensions.split() or (signature and re.match(signature, prefix)):
            raise TextweaveError(
                f"{source.name} cannot be read: the {name} format is not supported. "
                f"Convert it to a supported format: {_SUPPORTED_FORMATS}."
            )
    for magic, description in _MISNAMED_FORMATS.items():
        if expects_text and prefix.startswith(magic):
            raise TextweaveError(
                f"{source.name} is {description}. The supported formats are {_SUPPORTED_FORMATS}."
            )
