"""Finds the header and the data rows of a CSV file or a sheet, and names the columns."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest

from textweave.dataset.inputs import normalize_name
from textweave.io.batch import Batch, ReadOptions, batch_rows, make_unique_name
from textweave.runtime.errors import TextweaveError
from textweave.runtime.progress import logger

NumberedRow = tuple[int, list[str]]
_SAMPLE_ROWS = 100
_MAX_LISTED_LINES = 5
type Row = list[str]

_MAX_TITLE_ROWS = 4
_QUALTRICS_IMPORT_ID = re.compile(r"""\{\s*["']ImportId["']\s*:""")
_QUALTRICS_COLUMNS = {
    ("startdate", "start date"),
    ("responseid", "response id"),
    ("recordeddate", "recorded date"),
    ("v1", "responseid"),
}
_SURVEYMONKEY_COLUMNS = {"respondent id", "respondentid", "collector id", "collectorid"}
_SURVEYMONKEY_SUBHEADINGS = {"response", "open-ended response"}


class RowError(TextweaveError):
    """A row is malformed, which may mean that the CSV dialect is wrong."""


def read_grid(rows: Iterator[NumberedRow], options: ReadOptions, source: str) -> Iterator[Batch]:
    """Yield batches of the data rows. Their cells are the objects that `rows` holds."""
    grid = Grid(rows, options, source)
    yield from transpose_rows(grid.read_rows(), grid.names)
    grid.log_notices()


def transpose_rows(rows: Iterable[Row], names: list[str]) -> Iterator[Batch]:
    for batch in batch_rows(rows, lambda row: sum(map(len, row))):
        yield {name: [row[index] for row in batch] for index, name in enumerate(names)}


def get_cell_key(cell: str) -> str:
    """Normalize for comparison with a header. A concatenated file's BOM leaves its quotes in."""
    return cell.strip().strip('\ufeff"').casefold()


class Grid:
    """The columns and data rows of a table. `separator` is empty for a sheet."""

    def __init__(
        self, rows: Iterator[NumberedRow], options: ReadOptions, source: str, separator: str = ""
    ) -> None:
        self._source, self._separator = source, separator
        self._notices: defaultdict[str, list[int]] = defaultdict(list)
        filled_rows = (row for row in rows if _get_filled_width(row[1]) or row[1] == [""])
        sample = list(islice(filled_rows, _SAMPLE_ROWS))
        if not any(_get_filled_width(row) for _, row in sample):
            raise TextweaveError(f"{source} is empty.")
        self._header_keys: list[Row] = []
        header = self._pop_header(sample, options) if options.header else [""] * len(sample[0][1])
        self.field_count = len(header)
        self.first_data_line = sample[0][0] if sample else 0
        self._rows = chain(sample, rows)
        self._find_columns(header, [row for _, row in sample], options.header)
        # Only a row with these keys can be blank or a repeated header.
        self.non_data_keys = {"", *chain.from_iterable(self._header_keys)}

    def read_rows(self) -> Iterator[Row]:
        """Yield the data rows, each with one cell per column."""
        width, non_data_keys = len(self.names), self.non_data_keys
        is_regular_width = width == self._table_width
        for line_number, row in self._rows:
            if is_regular_width and len(row) == width:
                if width == 1 or get_cell_key(row[0]) not in non_data_keys:
                    yield row
                    continue
            if _get_filled_width(row) and not self._is_repeated_header(line_number, row):
                yield self._fit_row(line_number, row)

    def log_notices(self) -> None:
        for message, line_numbers in self._notices.items():
            listed = ", ".join(map(str, line_numbers[:_MAX_LISTED_LINES]))
            if len(line_numbers) > _MAX_LISTED_LINES:
                listed += f" and {len(line_numbers) - _MAX_LISTED_LINES:,} more"
            logger.info(
                f"{self._source}, line{'s' if len(line_numbers) > 1 else ''} {listed}: {message}."
            )

    @property
    def is_rectangular(self) -> bool:
        """Whether there are data rows, and every field of a regular row is a column."""
        return self.first_data_line > 0 and self.field_count == len(self.names) == self._table_width

    def _pop_header(self, sample: list[NumberedRow], options: ReadOptions) -> Row:
        """Remove the title and header rows from `sample` and return the column headings."""
        rows = [row for _, row in sample]
        start = find_header_index(rows, options)
        end = start + 1 + _count_survey_rows(rows[start:])
        if start:
            self._notices["this is the header; the rows above it are skipped"] = [sample[start][0]]
        for line_number, _ in sample[start + 1 : end]:
            self._notices["skipped as extra header rows of a survey export"].append(line_number)
        del sample[:end]
        self._header_keys = [_get_row_keys(row) for row in rows[start:end]]
        # SurveyMonkey names a question's later columns only in the second row.
        subheadings = rows[start + 1] if end > start + 1 else []
        pairs = zip_longest(rows[start], subheadings, fillvalue="")
        return [heading.strip() or subheading.strip() for heading, subheading in pairs]

    def _find_columns(self, header: Row, sample: list[Row], has_header: bool) -> None:
        """Set the column names. A rarely filled, unnamed trailing column holds overflow."""
        widths = sorted(_get_filled_width(row[: len(header)]) for row in sample) or [0]
        typical_width = widths[len(widths) // 2 if has_header else -1]
        self._table_width = width = max(_get_filled_width(header), typical_width, 1)
        regular_rows = [
            row for row in sample if len(row) >= width and _get_filled_width(row) <= width
        ]
        self._last_column_values = {row[width - 1] for row in regular_rows} - {""}
        word_counts = [
            sum(len(row[index].split()) for row in regular_rows) for index in range(width)
        ]
        is_text_last = word_counts[-1] > max([len(regular_rows), *word_counts[:-1]])
        self._joins_overflow = bool(self._separator) and is_text_last
        self.names: list[str] = []
        column_count = width if self._joins_overflow else max(width, widths[-1])
        for position, heading in enumerate(header[:column_count], 1):
            self.names.append(make_unique_name(heading or f"column_{position}", self.names))

    def _is_repeated_header(self, line_number: int, row: Row) -> bool:
        if not self._header_keys or len(self.names) == 1:
            return False
        keys = _get_row_keys(row)
        if keys in self._header_keys:
            self._notices["skipped as a repeated header"].append(line_number)
            return True
        if sorted(keys) == sorted(self._header_keys[0]):
            raise TextweaveError(
                f"Line {line_number} of {self._source} repeats the header with the columns in "
                "another order. Split the file there and give both files."
            )
        return False

    def _fit_row(self, line_number: int, row: Row) -> Row:
        width, filled_width = len(self.names), _get_filled_width(row)
        if self._joins_overflow and width < filled_width <= self.field_count:
            message = f"fields in unnamed columns were joined to column {self.names[-1]!r}"
            self._notices[message].append(line_number)
            return [*row[: width - 1], self._separator.join(row[width - 1 : filled_width])]
        # A split text shifts the value of the last column into an unnamed one.
        is_shifted = (
            filled_width > self._table_width
            and row[filled_width - 1] in self._last_column_values
            and row[self._table_width - 1] not in self._last_column_values
        )
        if is_shifted or filled_width > width or len(row) < self._table_width:
            field_count = len(row) if len(row) < self._table_width else filled_width
            raise RowError(
                f"Line {line_number} of {self._source} has {field_count} "
                f"field{'s' if field_count > 1 else ''} where {self._table_width} "
                f"{'are' if self._table_width > 1 else 'is'} expected. A text that holds the "
                "separator or a line break must be in double quotes."
            )
        if filled_width > self._table_width:
            self._notices["cells without a heading are kept as extra columns"].append(line_number)
        return row[:width] + [""] * (width - len(row))


def _get_row_keys(row: Row) -> Row:
    return list(map(get_cell_key, row[: _get_filled_width(row)]))


def _get_filled_width(row: Sequence[str]) -> int:
    """Return the length of `row` without its trailing blank cells."""
    return max((position for position, cell in enumerate(row, 1) if cell.strip()), default=0)


def find_header_index(rows: Sequence[Row], options: ReadOptions) -> int:
    """Return the index of the first row below any titles, preferring the expected column names."""
    for index in range(min(len(rows), _MAX_TITLE_ROWS)):
        if _count_survey_rows(rows[index:]) and _get_filled_width(rows[index]) > 1:
            return index
    text_names = options.normalized_text_names
    label_name = normalize_name(options.label or options.default_label)
    max_name_count = 0
    for index, row in enumerate(rows):
        names = {normalize_name(cell) for cell in row if cell.strip()}
        if text_names <= names and not any(map(str.isdigit, text_names)):
            is_below_title = max_name_count == 1 and index < _MAX_TITLE_ROWS
            if label_name in names or len(names) > max_name_count or is_below_title:
                return index
        has_unnamed_index = len(names) > 1 and not row[0].strip()
        max_name_count = max(max_name_count, len(names) + 1 if has_unnamed_index else len(names))
    modal_width = Counter(map(_get_filled_width, rows)).most_common(1)[0][0]
    min_filled_count = max(min(2, modal_width), modal_width - 1)
    for index, row in enumerate(rows):
        filled_count = sum(bool(cell.strip()) for cell in row)
        if filled_count >= min_filled_count or (filled_count and not row[0].strip()):
            return index
    return 0


def _count_survey_rows(rows: Sequence[Row]) -> int:
    """Return how many extra header rows a survey tool wrote below the header, `rows[0]`."""
    for index, row in enumerate(rows[1:3], 1):
        if _is_import_id_row(row):
            return index
    if len(rows) < 2:
        return 0
    names, cells = (list(map(normalize_name, row)) for row in rows[:2])
    pairs = list(zip(names, cells, strict=False))
    id_cells = [cell for name, cell in pairs if name in _SURVEYMONKEY_COLUMNS]
    if id_cells:
        return 0 if any(id_cells) or cells[0] else 1
    has_subheadings = "open-ended response" in cells and (
        not cells[0] or set(cells) <= _SURVEYMONKEY_SUBHEADINGS | {""}
    )
    return 1 if has_subheadings or not _QUALTRICS_COLUMNS.isdisjoint(pairs) else 0


def _is_import_id_row(row: Row) -> bool:
    """Columns that were added after the export, such as the label, have no ImportId."""
    match_count = sum(bool(_QUALTRICS_IMPORT_ID.match(cell)) for cell in row)
    return 2 * match_count >= max(1, sum(bool(cell.strip()) for cell in row))
