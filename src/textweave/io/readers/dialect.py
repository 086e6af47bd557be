"""Detects the separator, quote and escape characters of a delimited file, and parses it."""

import csv
import importlib.util
import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise, product
from types import ModuleType

from textweave.dataset.inputs import normalize_name
from textweave.io.batch import ReadOptions
from textweave.io.formula_guard import matches_writer_output, remove_guards
from textweave.io.readers.grid import Grid, NumberedRow, RowError, find_header_index
from textweave.io.source import TextSource
from textweave.runtime import limits
from textweave.runtime.errors import TextweaveError
from textweave.runtime.progress import logger

_SEPARATORS = [",", ";", "\t", "|"]
SEPARATOR_PATTERN = re.compile(f"[{''.join(_SEPARATORS)}]")
_SEPARATOR_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_SINGLE_QUOTED_FIELD = r"'(?:[^'\\]|\\.|'')*+'"
_SINGLE_QUOTED_ROW = re.compile(rf"({_SINGLE_QUOTED_FIELD})?([,;\t|] ?{_SINGLE_QUOTED_FIELD})+\s*")
_SAMPLE_LINES = 40
_SAMPLE_CHARACTERS = 20_000
_SAMPLE_ROWS = 100
_BLOCK_BYTES = 2**20


def detect_dialect(
    source: TextSource, options: ReadOptions, default_separator: str, sample_only: bool
) -> Dialect:
    """Return standard CSV quoting unless it fails and another dialect parses the file.

    With `sample_only`, standard quoting is accepted on the evidence of the first rows.
    """
    head = source.peek_head(_SAMPLE_LINES)
    declaration = _SEPARATOR_DECLARATION.fullmatch(head[0]) if head else None
    skipped_line_count = 1 if declaration else 0
    head = head[skipped_line_count:]
    separator = (
        declaration[1] if declaration else _detect_separator(head, options, default_separator)
    )
    base = Dialect(
        separator=separator,
        is_padded=_is_padded(head, separator, options),
        skipped_line_count=skipped_line_count,
    )
    default_quotes: list[str | None] = ['"', None, "'"] if separator == "\t" else ['"', "'"]
    is_single_quoted = [bool(_SINGLE_QUOTED_ROW.fullmatch(line)) for line in head if line.strip()]
    if any(is_single_quoted) and (is_single_quoted[0] or all(is_single_quoted[1:])):
        default_quotes = ["'"]
    quotes = _parse_character(options.quote, "quote", separator) or default_quotes
    escapes = _parse_character(options.escape, "escape", separator) or [None, "\\"]
    candidates = [
        replace(base, quote=quote, escape=escape)
        for quote, escape in product(quotes, escapes)
        if escape is None or escape != quote
    ]
    # An escape that equals the quote is the standard doubled quote.
    candidates = candidates or [replace(base, quote=quotes[0])]
    dialect = _select_dialect(source, options, candidates, sample_only)
    if dialect.quote == "'" and not options.quote:
        logger.info(f"Reading {source.name} with single quotes. If that is wrong, set `quote`.")
    if dialect.escape and not options.escape:
        logger.info(
            f"Reading {source.name} with backslash escapes. If that is wrong, set `escape`."
        )
    return dialect


def _parse_character(value: str | None, parameter: str, separator: str) -> list[str | None]:
    """Return the candidates that an option allows, or an empty list if it is not given."""
    if value is None:
        return []
    if value.lower() == "none":
        return [None]
    if len(value) != 1 or value.isspace() or value == separator:
        raise TextweaveError(
            f"`{parameter}` must be 'none' or one character that is not whitespace or the "
            f"separator, not {value!r}."
        )
    return [value]


def _detect_separator(head: list[str], options: ReadOptions, default: str) -> str:
    if default == "\t" and any("\t" in line for line in head):
        return default
    first_line = head[0] if head else ""
    separators = set(SEPARATOR_PATTERN.findall(first_line))
    names = {normalize_name(cell).strip("\"'") for cell in SEPARATOR_PATTERN.split(first_line)}
    text_names = options.normalized_text_names
    if options.header and len(separators) <= 1 and text_names <= names:
        return separators.pop() if separators else default
    from clevercsv import Detector

    sample = "".join(head)[:_SAMPLE_CHARACTERS].replace("\0", " ")  # The detector rejects NUL.
    detected = Detector().detect(sample, delimiters=_SEPARATORS) if sample.strip() else None
    return (detected and detected.delimiter) or default


def _is_padded(head: list[str], separator: str, options: ReadOptions) -> bool:
    """Whether a space follows each separator of the header."""
    rows = [line.rstrip("\r\n").split(separator) for line in head if line.strip()]
    cells = rows[find_header_index(rows, options)][1:] if rows else []
    return bool(cells) and all(cell.startswith(" ") for cell in cells)


def _select_dialect(
    source: TextSource, options: ReadOptions, candidates: list[Dialect], sample_only: bool
) -> Dialect:
    preferred, *alternatives = candidates
    # Many programs write TSV without quoting, where a leading quote would merge rows.
    may_merge_rows = (
        source.is_rereadable
        and any(dialect.quote is None for dialect in alternatives)
        and _contains_quote(source)
    )
    sample_only = sample_only and not may_merge_rows
    if not alternatives or (
        _parses_without_error(source, options, preferred, sample_only)
        and not (may_merge_rows and _merges_rows(source, preferred))
    ):
        return preferred
    is_pipe = not source.is_rereadable
    for dialect in alternatives:
        if not _parses_without_error(source, options, dialect, is_pipe):
            continue
        # If the file also parses unquoted, its apostrophes are not evidence of quoting.
        if dialect.quote not in (preferred.quote, None):
            if _parses_without_error(source, options, replace(dialect, quote=None), is_pipe):
                continue
        if is_pipe or not _merges_rows(source, dialect):
            return dialect
    return preferred


def _contains_quote(source: TextSource) -> bool:
    with source.open_bytes() as stream:
        return any(b'"' in block for block in iter(lambda: stream.read(_BLOCK_BYTES), b""))


def _parses_without_error(
    source: TextSource, options: ReadOptions, dialect: Dialect, sample_only: bool
) -> bool:
    records = parse_records(source.peek_lines(), dialect, source.name)
    try:
        rows = Grid(records, options, source.name, dialect.separator).read_rows()
        deque(islice(rows, _SAMPLE_ROWS if sample_only else None), maxlen=0)
    except RowError:
        return False
    return True


def _merges_rows(source: TextSource, dialect: Dialect) -> bool:
    """Whether a multiline record consists of lines that are each a complete row."""
    lines = islice(source.lines(), dialect.skipped_line_count, None)
    records = parse_records(source.lines(), dialect, source.name)
    end_marker: NumberedRow = (sys.maxsize, [])
    return any(
        _are_complete_rows(list(islice(lines, end - start)), row, dialect)
        for (start, row), (end, _) in pairwise(chain(records, [end_marker]))
    )


def _are_complete_rows(lines: list[str], row: list[str], dialect: Dialect) -> bool:
    if len(lines) < 2 or len(row) < 2:
        return False
    terminators = {line[len(line.rstrip("\r\n")) :] for line in lines} - {""}
    field_counts = [line.count(dialect.separator) + 1 for line in lines if line.strip()]
    return len(terminators) == 1 and min(field_counts) >= len(row)


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str | None = '"'
    escape: str | None = None
    is_padded: bool = False  # A space follows each separator.
    skipped_line_count: int = 0  # 1 after a `sep=;` line


def _load_private_csv_module() -> ModuleType:
    """The field size limit is module state, so ours is set on a separate instance."""
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(limits.MAX_TEXT_CHARACTERS)
    return module


_csv = _load_private_csv_module()


def parse_records(lines: Iterable[str], dialect: Dialect, source: str) -> Iterator[NumberedRow]:
    """Yield each row with the number of its first line, and without our formula guards."""
    record_lines: list[str] = []

    def track_lines() -> Iterator[str]:
        for line in islice(lines, dialect.skipped_line_count, None):
            record_lines.append(line)
            yield _keep_literal_escapes(line, dialect) if dialect.escape else line

    reader = _csv.reader(
        track_lines(),
        strict=True,
        delimiter=dialect.separator,
        quotechar=dialect.quote,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        escapechar=dialect.escape,
        skipinitialspace=dialect.is_padded,
    )
    line_number, has_our_header = dialect.skipped_line_count + 1, False
    try:
        for row in reader:
            if line_number == 1 or (has_our_header and record_lines[0].startswith('"')):
                if matches_writer_output(row, "".join(record_lines), dialect.separator):
                    row, has_our_header = remove_guards(row), True
            yield line_number, row
            line_number += len(record_lines)
            record_lines.clear()
    except _csv.Error as error:
        cause = 'an unclosed or stray quote. Inside a quoted text, write each quote twice ("")'
        if "limit" in str(error):
            limit = f"{limits.MAX_TEXT_CHARACTERS:,} characters"
            cause = f"an unclosed quote or a text that exceeds the limit, {limit}"
        raise RowError(f"Line {line_number} of {source} has {cause}.") from None


def _keep_literal_escapes(line: str, dialect: Dialect) -> str:
    r"""Double an escape character that escapes nothing, as in C:\temp, or csv would drop it."""
    escape = dialect.escape or ""
    escapable = f"\"'\r\n{dialect.separator}{dialect.quote or ''}{escape}"
    return re.sub(
        f"(?s){re.escape(escape)}(.?)",
        lambda match: match[0] if match[1] and match[1] in escapable else escape + match[0],
        line,
    )
