"""Column-oriented batches of rows, which readers yield and writers accept; read options."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any, TypedDict

from textweave.dataset.inputs import Cell, normalize_name
from textweave.runtime.errors import TextweaveError

type Column = Any  # A list of cells or an Arrow array. pyarrow is imported only when needed.
type Batch = dict[str, Column]

BATCH_ROWS = 20_000
BATCH_CHARACTERS = 4_000_000
NO_LABEL_APPLIES = "[]"  # An empty label list in a delimited file, where a blank means unlabeled


class _Absent:
    """The cell of a key that a JSON row does not have."""

    def __reduce__(self) -> str:
        return "ABSENT"


ABSENT = _Absent()


class JsonBatch(dict[str, Column]):
    """A batch with each row's 1-based number in its file, whose `unit` is "line" or "item"."""

    def __init__(self, columns: Batch, row_numbers: list[int], unit: str) -> None:
        super().__init__(columns)
        self.row_numbers, self.unit = row_numbers, unit


type ColumnNames = str | int | Sequence[str | int]


class ReadArguments(TypedDict, total=False):
    """The keyword arguments of `read_table` that describe a file."""

    text: ColumnNames
    label: ColumnNames | None
    header: bool
    sheet: str | int | None
    label_sep: str | None
    encoding: str | None
    group: str | int | None
    quote: str | None
    escape: str | None


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read_table`. A fitted model sets the `default_` fields to its columns."""

    text: Sequence[str] = ()
    label: str | None = None
    header: bool = True
    sheet: str | None = None
    label_sep: str | None = None
    encoding: str | None = None
    group: str | None = None
    quote: str | None = None
    escape: str | None = None
    default_text: Sequence[str] = ("text",)
    default_label: str = "label"
    indicator_columns: Sequence[str] = ()  # One column for each label, instead of `label`
    default_indicator_columns: Sequence[str] = ()

    @property
    def normalized_text_names(self) -> set[str]:
        """The text columns that a header is expected to have."""
        return set(map(normalize_name, self.text or self.default_text))

    @staticmethod
    def from_arguments(
        text: ColumnNames = (),
        label: ColumnNames | None = None,
        header: bool = True,
        sheet: str | int | None = None,
        label_sep: str | None = None,
        encoding: str | None = None,
        group: str | int | None = None,
        quote: str | None = None,
        escape: str | None = None,
    ) -> ReadOptions:
        """Converts the arguments of `read_table`, where a position may be an integer."""
        labels = _to_names(() if label is None else label)
        return ReadOptions(
            text=_to_names(text),
            label=labels[0] if len(labels) == 1 else None,
            indicator_columns=labels if len(labels) > 1 else (),
            header=header,
            sheet=None if sheet is None else str(sheet),
            label_sep=label_sep,
            encoding=encoding,
            group=None if group is None else str(group),
            quote=quote,
            escape=escape,
        )


def _to_names(columns: ColumnNames) -> list[str]:
    return list(map(str, [columns] if isinstance(columns, str | int) else columns))


def to_cells(column: Column) -> list[Cell]:
    """The cells of `column` as Python objects, with None for `ABSENT`."""
    if not isinstance(column, list):
        from textweave.io.arrow import to_python_values  # Importing pyarrow is slow.

        return to_python_values(column)
    if _Absent not in set(map(type, column)):
        return column
    return [None if cell is ABSENT else cell for cell in column]


def count_rows(batch: Batch) -> int:
    return len(next(iter(batch.values()), ()))


def make_unique_name(name: str, existing_names: Iterable[str]) -> str:
    """`name`, with a numeric suffix if it is in `existing_names`, ignoring case."""
    keys = {existing.strip().casefold() for existing in existing_names}
    candidate, suffix = name, 1
    while candidate.strip().casefold() in keys:
        suffix += 1
        candidate = f"{name}_{suffix}"
    return candidate


def align_columns(batches: Iterable[Batch]) -> Iterable[Batch]:
    """Every batch with the first one's columns, in their order."""
    names: list[str] = []
    for batch in batches:
        names = names or list(batch)
        if new_names := batch.keys() - set(names):
            raise TextweaveError(
                f"The column {min(new_names)!r} first appears after the header was written. "
                "Write JSON Lines, or give the input as one file."
            )
        yield {name: batch[name] if name in batch else [None] * count_rows(batch) for name in names}


def batch_rows[Row](
    rows: Iterable[Row], get_size: Callable[[Row], int], is_idle: Callable[[], bool] = bool
) -> Iterator[list[Row]]:
    """Yields at least one batch, which may be empty. A batch ends early when `is_idle()`."""
    batch: list[Row] = []
    character_count, is_first = 0, True
    for row in rows:
        batch.append(row)
        character_count += get_size(row)
        if character_count >= BATCH_CHARACTERS or len(batch) == BATCH_ROWS or is_idle():
            yield batch
            batch, character_count, is_first = [], 0, False
    if batch or is_first:
        yield batch


def concatenate_batches(batches: Iterable[Batch]) -> Batch:
    """One batch of lists, with None where a batch lacks a column."""
    columns: Batch = {}
    for batch in batches:
        row_count = count_rows(columns)
        for name, column in batch.items():
            if name not in columns:
                columns[name] = [None] * row_count
            is_plain = isinstance(column, list) and not isinstance(batch, JsonBatch)
            columns[name] += column if is_plain else to_cells(column)
        for name in columns.keys() - batch.keys():
            columns[name] += [None] * count_rows(batch)
    return columns


type Writer = Callable[[Iterable[Batch], IO[bytes], str], None]


def write_text(file: IO[bytes], text: str) -> None:
    file.write(text.encode(errors="backslashreplace"))
    file.flush()


def get_column(batch: Batch, name: str) -> Column:
    """The column or nested key `name`, with ABSENT in each row that lacks it."""
    if name in batch:
        return batch[name]
    for parent in batch:
        if name.startswith(f"{parent}."):
            path = name.removeprefix(f"{parent}.")
            return [_get_value(cell, path) for cell in to_cells(batch[parent])]
    return [ABSENT] * count_rows(batch)


def has_column(batch: Batch, name: str) -> bool:
    return name in batch or any(cell is not ABSENT for cell in get_column(batch, name))


def list_nested_columns(batch: Batch) -> list[str]:
    """The dotted names of the keys one level below the columns."""
    return list(
        dict.fromkeys(
            f"{parent}.{key}"
            for parent, column in batch.items()
            for cell in to_cells(column)
            if isinstance(cell, dict)
            for key in cell
        )
    )


def _get_value(value: object, path: str) -> object:
    if isinstance(value, list):
        value = {str(index): item for index, item in enumerate(value)}
    if not isinstance(value, dict):
        return ABSENT
    if path in value:
        return value[path]
    key, _, remainder = path.partition(".")
    return _get_value(value.get(key), remainder)
