"""Joins the text columns of a data frame, or of rows given as mappings, into one text a row."""

from collections.abc import Mapping, Sequence

from textweave.dataset.inputs import normalize_name, to_texts
from textweave.runtime.errors import TextweaveError


def join_texts(columns: Sequence[list[str]]) -> list[str]:
    if len(columns) == 1:
        return columns[0]
    return ["\n".join(filter(None, row)) for row in zip(*columns, strict=True)]


def join_text_columns(rows: object, column_names: Sequence[str]) -> object:
    """The joined texts if `rows` has named columns; any other input is returned as it is."""
    if isinstance(rows, list | tuple):
        if not any(issubclass(row_type, Mapping) for row_type in set(map(type, rows))):
            return rows
        return [
            _join_row(row, column_names, index) if isinstance(row, Mapping) else row
            for index, row in enumerate(rows)
        ]
    import narwhals

    frame = narwhals.from_native(rows, eager_only=True, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame) or len(frame.columns) == len(column_names) == 1:
        return rows
    names = _match_names(frame.columns, column_names, "The data frame")
    return join_texts([to_texts(frame.get_column(name).to_native(), name) for name in names])


def _join_row(row: Mapping[str, object], column_names: Sequence[str], index: int) -> str:
    source = f"texts[{index}]"
    names = _match_names(list(row), column_names, source)
    return join_texts([to_texts([row[name]], source) for name in names])[0]


def _match_names(names: Sequence[str], expected_names: Sequence[str], source: str) -> list[str]:
    names_by_key = {normalize_name(name): name for name in names}
    for name in expected_names:
        if normalize_name(name) not in names_by_key:
            raise TextweaveError(
                f"{source} has no column {name!r}. The model reads its text from "
                f"{', '.join(map(repr, expected_names))}; pass those columns, or plain texts."
            )
    return [
        name if name in names else names_by_key[normalize_name(name)] for name in expected_names
    ]
