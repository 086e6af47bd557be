"""Reads a file in any supported format as texts and labels."""

import glob
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

from textweave.dataset.indicators import decode_indicator_columns
from textweave.dataset.inputs import Cell, is_missing, to_texts
from textweave.dataset.labels import LabeledRows
from textweave.dataset.targets import RowLabel
from textweave.dataset.text_columns import join_texts
from textweave.io.annotations import extract_labels
from textweave.io.batch import (
    ABSENT,
    Batch,
    ColumnNames,
    JsonBatch,
    ReadOptions,
    concatenate_batches,
    count_rows,
    get_column,
    to_cells,
)
from textweave.io.columns import find_column, select_columns
from textweave.io.formats import open_rows
from textweave.runtime.errors import TextweaveError, create_unknown_value_error
from textweave.runtime.progress import logger

Source = str | PathLike[str] | None
type Paths = str | PathLike[str] | Sequence[str | PathLike[str]]


@dataclass(frozen=True, repr=False)
class Table(LabeledRows):
    """The rows of a file, as `read_table` returns them.

    Attributes
    ----------
    texts : list of str
        The text of each row. Several text columns are joined with newlines.
    labels : list
        The label of each row: a scalar, a list for multi-label data, or None if unlabeled.
    groups : list or None
        The values of the `group` column, if one was selected.
    columns : dict of str to list
        Every column of the file, by name.
    text_columns : list of str
        The names of the text columns.
    label_column : str or None
        The name of the label column, or None if there is none or there are several.
    has_split : bool
        Whether the `split` column separates training rows from test rows.
    indicator_columns : list of str
        The names of the label columns, if each label has its own column.
    """

    columns: Batch
    text_columns: list[str]
    label_column: str | None
    has_split: bool = False
    indicator_columns: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.texts)

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} rows: {', '.join(self.columns)}>"

    def select_split(self, name: str) -> Table:
        """Select the rows of one split.

        Parameters
        ----------
        name : {"train", "test"}
            The split to select.

        Returns
        -------
        Table
            The rows of that split, or this table if `has_split` is false.

        Raises
        ------
        TextweaveError
            If `name` is neither "train" nor "test".
        """
        if name not in ("train", "test"):
            raise create_unknown_value_error("split", name, ("train", "test"))
        if not self.has_split:
            return self
        rows = [
            index
            for index, split in enumerate(self.columns["split"])
            if split != "validation" and ("test" in split) == (name == "test")
        ]
        logger.info(f"Using the {len(rows):,} {name} rows of the file's {len(self):,}.")
        texts, labels = [self.texts[row] for row in rows], [self.labels[row] for row in rows]
        columns = {key: [column[row] for row in rows] for key, column in self.columns.items()}
        groups = self.groups and [self.groups[row] for row in rows]
        return replace(
            self, groups=groups, texts=texts, labels=labels, columns=columns, has_split=False
        )


def read_table(
    path: Source,
    *,
    text: ColumnNames = (),
    label: ColumnNames | None = None,
    header: bool = True,
    sheet: str | int | None = None,
    label_sep: str | None = None,
    encoding: str | None = None,
    group: str | int | None = None,
    quote: str | None = None,
    escape: str | None = None,
    labelled: bool = True,
) -> Table:
    """Read the texts and labels of a file or directory in any supported format.

    A column is selected by name, by the dotted name of a nested key, or by 1-based position.

    Parameters
    ----------
    path : str, path-like or None
        The file or directory. None or "-" reads standard input.
    text : str, int or sequence of them, optional
        The text columns, which are joined. By default, the column named "text", or else the only
        free-text column.
    label : str, int or sequence of them, optional
        The label column, or one indicator column for each label. By default, the column named
        "label", or else the only categorical column.
    header : bool, default=True
        Whether a CSV file or a sheet has a row of column names.
    sheet : str or int, optional
        The name or 1-based position of the sheet of a workbook.
    label_sep : str, optional
        The separator between several labels in one cell. "none" keeps each cell as one label.
    encoding : str, optional
        The character encoding. By default, it is detected.
    group : str or int, optional
        The column whose values become `Table.groups`.
    quote, escape : str, optional
        The CSV quote and escape characters, or "none". By default, they are detected.
    labelled : bool, default=True
        Whether a label column is required.

    Returns
    -------
    Table
        The texts, the labels and every column of the file.

    Raises
    ------
    TextweaveError
        If the file is missing, empty, malformed, in an unsupported format or over a size limit,
        or if a column is missing or ambiguous.
    """
    return read_all_rows(
        path,
        ReadOptions.from_arguments(
            text=text,
            label=label,
            header=header,
            sheet=sheet,
            label_sep=label_sep,
            encoding=encoding,
            group=group,
            quote=quote,
            escape=escape,
        ),
        labelled,
    )


def read_all_rows(path: Source, options: ReadOptions, labeled: bool = True) -> Table:
    source = _get_source_name(path)
    opened = open_rows(_to_path(path), options, labeled)
    has_header = opened.has_header
    json_batches: list[Batch] = []
    columns = concatenate_batches(_retain_json_batches(opened.batches, json_batches))
    if not (row_count := count_rows(columns)):
        raise TextweaveError(f"{source} has no rows{' below its header' if has_header else ''}.")
    group = options.group and find_column(columns, options.group, "group", source)
    # Inference never selects the group column, but a position still counts it.
    candidates = columns | {group: [None] * row_count} if group else columns
    text_names, label_names = select_columns(candidates, options, source, labeled, has_header)
    _report_missing_keys(json_batches, text_names, source, is_error=labeled)
    texts = _extract_texts(columns, text_names, source, 1)
    labels: list[Cell] = [None] * row_count
    if len(label_names) > 1:
        labels = decode_indicator_columns(
            {name: to_cells(get_column(columns, name)) for name in label_names}
        )
    elif label_names:
        labels = extract_labels(columns, label_names[0], texts, options.label_sep, source)
    _report_empty_texts(texts, labels, source)
    return Table(
        texts=texts,
        labels=labels,
        columns=columns,
        text_columns=text_names,
        label_column=label_names[0] if len(label_names) == 1 else None,
        indicator_columns=label_names if len(label_names) > 1 else [],
        has_split=opened.has_split,
        groups=_extract_groups(columns, group) if group else None,
    )


def expand_paths(patterns: Paths) -> list[Path]:
    """One path or several, with each glob pattern such as parts/*.csv replaced by its matches."""
    paths: list[Path] = []
    for pattern in [patterns] if isinstance(patterns, str | PathLike) else patterns:
        path = Path(pattern)
        matches = [] if path.exists() else sorted(glob.glob(str(path.expanduser())))  # noqa: PTH207
        paths += list(map(Path, matches)) or [path]
    if not paths:
        raise TextweaveError("No file was given.")
    return paths


def stream_texts(path: Source, options: ReadOptions) -> Iterator[tuple[Batch, list[str]]]:
    """Yields a file's unmodified batches with their texts, in constant memory."""
    source, first_row, has_warned = _get_source_name(path), 1, False
    opened = open_rows(_to_path(path), options)
    names: list[str] = []
    for batch in opened.batches:
        if not names:
            names, _ = select_columns(
                batch, options, source, labeled=False, has_header=opened.has_header
            )
        has_warned = has_warned or _report_missing_keys([batch], names, source, is_error=False)
        yield batch, _extract_texts(batch, names, source, first_row)
        first_row += count_rows(batch)


def _retain_json_batches(batches: Iterable[Batch], retained: list[Batch]) -> Iterator[Batch]:
    """Concatenation discards line numbers, and the difference between null and a missing key."""
    for batch in batches:
        if isinstance(batch, JsonBatch):
            retained.append(batch)
        yield batch


def _to_path(path: Source) -> Path | None:
    return None if path is None or str(path) == "-" else Path(path).expanduser()


def _get_source_name(path: Source) -> str:
    return str(_to_path(path) or "standard input")


def _extract_groups(batch: Batch, name: str) -> list[Cell]:
    """Workbook cells become plain strings, and missing values become None."""
    return [
        None if is_missing(cell) else str(cell) if isinstance(cell, str) else cell
        for cell in to_cells(get_column(batch, name))
    ]


def _extract_texts(batch: Batch, names: list[str], source: str, first_row: int) -> list[str]:
    return join_texts(
        [to_texts(to_cells(get_column(batch, name)), source, first_row) for name in names]
    )


def _report_missing_keys(
    batches: Sequence[Batch], keys: list[str], source: str, is_error: bool
) -> bool:
    """Reports the first JSON row that has none of the text `keys`. Returns whether one exists."""
    for batch in batches:
        if not isinstance(batch, JsonBatch):
            continue
        columns = [get_column(batch, key) for key in keys]
        if not all(ABSENT in column for column in columns):
            continue
        for number, *cells in zip(batch.row_numbers, *columns, strict=True):
            if all(cell is ABSENT for cell in cells):
                message = f"The key {' or '.join(map(repr, keys))} is missing from {source}, "
                message += f"first at {batch.unit} {number}."
                if is_error:
                    raise TextweaveError(
                        f"{message} Add it or remove such rows. If they use another key, "
                        "name every key with `text`."
                    )
                logger.warning(f"{message} Such rows are read as empty texts.")
                return True
    return False


def _report_empty_texts(texts: list[str], labels: Sequence[RowLabel], source: str) -> None:
    if all(texts) and not any(map(str.isspace, texts)):
        return
    rows = enumerate(zip(texts, labels, strict=True), 1)
    if numbers := [n for n, (text, label) in rows if label is not None and not text.strip()]:
        logger.warning(
            f"Labeled rows of {source} with an empty text: {len(numbers):,}. "
            f"The first is data row {numbers[0]}."
        )
