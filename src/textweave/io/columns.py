"""Selects the text and label columns: those requested, else the defaults, else by content."""

import calendar
import re
from collections.abc import Sequence
from statistics import mean

from textweave.dataset.indicators import parse_indicator
from textweave.dataset.inputs import normalize_name
from textweave.io.annotations import list_export_label_columns, list_metadata_columns
from textweave.io.batch import (
    Batch,
    Column,
    ReadOptions,
    get_column,
    has_column,
    list_nested_columns,
    to_cells,
)
from textweave.io.cells import ErrorCell
from textweave.runtime.errors import TextweaveError
from textweave.runtime.progress import logger

_GENERATED_NAME = re.compile(r"column_\d+")
_DATA_LIKE_NAME = re.compile(r"[.!?,\u3002\uff01\uff0c\uff1f]|(\S+\s+){3}|^[-+\d.]+$")
_MAX_LISTED_COLUMNS = 40
_PHRASE = re.compile(r"[^\W\d_]\W*\s+\S|[\u0e00-\u0eff\u3040-\u9fff]{2}")
_SAMPLE_SIZE = 2000
_DATE_WORDS = "|".join(
    f"{name}|{name[:3]}" for name in (*calendar.Month.__members__, *calendar.Day.__members__)
)
_NUMBER_OR_DATE = re.compile(
    rf"(?=\D*\d)(?:[\W\d]|{_DATE_WORDS}|[ap]m|utc|gmt|st|nd|rd|th|[tz])++", re.IGNORECASE
)
_IDENTIFIER = re.compile(r"(?=[^\d@/]*[\d@/])[!-~]+")


def select_columns(
    batch: Batch, options: ReadOptions, source: str, labeled: bool, has_header: bool
) -> tuple[list[str], list[str]]:
    """The names of the text and of the label columns. Several label columns are indicators."""
    texts = [find_column(batch, name, "text", source) for name in options.text]
    requested = [options.label] if options.label else options.indicator_columns if labeled else ()
    labels = list(dict.fromkeys(_find_label_column(batch, name, source) for name in requested))
    texts = texts or _match_default_texts(batch, options.default_text, labels)
    if labeled and not labels:
        labels = _match_default_labels(batch, options, texts, source)
    if shared := set(texts).intersection(labels):
        raise TextweaveError(f"Column {min(shared)!r} cannot be both the text and the label.")
    is_inferred = not texts or (labeled and not labels)
    is_named = bool(texts) and all(_match_column(batch, name) for name in options.text)
    texts = texts or [_infer_text_column(batch, labels, source)]
    if labeled and not labels:
        labels = [_infer_label_column(batch, texts, source)]
    if has_header and not is_named:
        _check_header(batch, texts[0], labels, source)
    if is_inferred or (not options.text and len(batch) > 1 and _GENERATED_NAME.fullmatch(texts[0])):
        suffix = f" and {_format_names(labels)} as the label" if labels else ""
        logger.info(f"Using column {_format_names(texts)} of {source} as the text{suffix}.")
    return texts, labels


def find_column(batch: Batch, name: str, parameter: str, source: str) -> str:
    """The column with a name, a dotted name or a 1-based position."""
    if column := _match_column(batch, name):
        return column
    if name.isdecimal() and 1 <= int(name) <= len(batch):
        return list(batch)[int(name) - 1]
    raise TextweaveError(f"{source} has no column {name!r}. {_describe_columns(batch, parameter)}")


def _match_column(batch: Batch, name: str) -> str | None:
    """Label Studio nests the imported columns under `data`."""
    if name in batch:
        return name
    key = normalize_name(name)
    if column := next((column for column in batch if normalize_name(column) == key), None):
        return column
    paths = [path for path in (name, f"data.{name}") if path.partition(".")[0] in batch]
    return next((path for path in paths if has_column(batch, path)), None)


def _find_label_column(batch: Batch, name: str, source: str) -> str:
    for column in list_export_label_columns(batch):
        if name in (column, column.partition(".")[2]):
            return column
    return find_column(batch, name, "label", source)


def _match_default_texts(batch: Batch, names: Sequence[str], labels: list[str]) -> list[str]:
    matches = [column for name in names if (column := _match_column(batch, name))]
    if len(matches) < len(names):
        return []
    if any(map(_GENERATED_NAME.fullmatch, matches)) and not _are_texts(batch, matches):
        return []
    return [column for column in matches if column not in labels]


def _are_texts(batch: Batch, names: list[str]) -> bool:
    """A generated name is only a position, where another file may have any column."""
    samples = _sample_columns(batch, list(batch))
    candidates = _filter_text_columns(samples)
    if candidates:
        return not set(names).isdisjoint(candidates)
    return not all(_is_numeric(samples[x]) or _is_identifier(samples[x]) for x in names)


def _match_default_labels(
    batch: Batch, options: ReadOptions, texts: list[str], source: str
) -> list[str]:
    indicators = options.default_indicator_columns
    if any(_match_column(batch, name) for name in indicators):
        return [find_column(batch, name, "label", source) for name in indicators]
    exported = list_export_label_columns(batch)
    if options.default_label in exported:
        return [options.default_label]
    if len(exported) > 1:
        raise TextweaveError(
            f"{source} has answers to several questions: {_format_names(exported)}. "
            "Choose one with `label`."
        )
    if exported:
        return exported
    for name in (options.default_label, "label", "cats", "labels"):
        column = _match_column(batch, name)
        if not column or column in texts:
            continue
        if not _GENERATED_NAME.fullmatch(column):
            return [column]
        categorical = _filter_label_columns(batch, texts)
        if texts and (column in categorical or not categorical):
            return [column]
    return []


def _sample_columns(batch: Batch, names: Sequence[str]) -> dict[str, list[object]]:
    metadata = list_metadata_columns(batch)
    return {name: _sample_cells(get_column(batch, name)) for name in names if name not in metadata}


def _filter_text_columns(samples: dict[str, list[object]]) -> list[str]:
    names = [name for name in samples if _is_free_text(samples[name])]
    return [name for name in names if not _is_categorical(samples[name])] or names


def _filter_label_columns(batch: Batch, texts: list[str]) -> list[str]:
    samples = _sample_columns(batch, [name for name in batch if name not in texts])
    return [name for name in samples if _is_categorical(samples[name])]


def _infer_text_column(batch: Batch, labels: list[str], source: str) -> str:
    samples = _sample_columns(batch, [name for name in batch if name not in labels])
    names = _filter_text_columns(samples)
    names = names or _filter_text_columns(_sample_columns(batch, list_nested_columns(batch)))
    if not names and len(samples) == 1:  # A single column of words is text; one of ids is not.
        names = [name for name in samples if not _is_numeric(samples[name])]
    if len(names) != 1:
        raise TextweaveError(
            f"Which column of {source} holds the text? {_describe_columns(batch, 'text')}"
        )
    return names[0]


def _infer_label_column(batch: Batch, texts: list[str], source: str) -> str:
    samples = _sample_columns(batch, [name for name in batch if name not in texts])
    indicators = [name for name in samples if _is_indicator(samples[name])]
    names = _filter_label_columns(batch, texts)
    if len(names) == 1 and len(indicators) < 2:
        return names[0]
    message = f"Which column of {source} holds the label? {_describe_columns(batch, 'label')}"
    if len(indicators) > 1:
        message += f" If each label has its own column, set `label={indicators!r}`"
    raise TextweaveError(message)


def _format_names(names: Sequence[str]) -> str:
    return ", ".join(f"{name!r:.40}" for name in names[:_MAX_LISTED_COLUMNS])


def _describe_columns(batch: Batch, parameter: str) -> str:
    return (
        f"Its columns are {_format_names([*batch, *list_nested_columns(batch)])}. Choose with "
        f"`{parameter}`, by name or 1-based position; set `header=False` if the first row is data."
    )


def _check_header(batch: Batch, text: str, labels: list[str], source: str) -> None:
    """Raises if the names of the selected columns resemble their cells."""
    is_sentence = bool(_DATA_LIKE_NAME.search(text))
    if labels:
        classes = map(normalize_name, set(map(str, to_cells(get_column(batch, labels[0])))))
        is_data = normalize_name(labels[0]) in classes or (
            is_sentence and bool(_PHRASE.search(text))
        )
    else:
        lengths = sorted(len(str(x)) for x in _sample_cells(get_column(batch, text))) or [100]
        is_long = len(text) >= lengths[len(lengths) // 10]
        is_data = is_sentence or is_long or (" " in text and len(batch) == 1)
    if is_data:
        raise TextweaveError(
            f"The first row of {source} looks like data ({text!r:.60}), not column names. "
            "Set `header=False`, or name the column with `text` if it is a header."
        )


def _sample_cells(column: Column) -> list[object]:
    """Evenly spaced cells, without blank cells and workbook errors."""
    cells = to_cells(column[:: len(column) // _SAMPLE_SIZE + 1])
    return [cell for cell in cells if cell not in (None, "") and not isinstance(cell, ErrorCell)]


def _is_categorical(cells: Sequence[object]) -> bool:
    distinct = set(map(str, cells))
    has_repeats = len(distinct) <= max(len(cells) // 2, min(len(cells) - 1, 3))
    return bool(cells) and has_repeats and mean(map(len, distinct)) <= 60


def _is_indicator(cells: Sequence[object]) -> bool:
    return bool(cells) and all(parse_indicator(cell) in (0, 1) for cell in cells)


def _is_numeric(cells: Sequence[object]) -> bool:
    """Whether every cell is a number, a date or a time."""
    return bool(cells) and all(_NUMBER_OR_DATE.fullmatch(str(cell)) for cell in cells)


def _is_identifier(cells: Sequence[object]) -> bool:
    """Whether every cell is one token such as an id, an email address or a URL."""
    return bool(cells) and all(_IDENTIFIER.fullmatch(str(cell)) for cell in cells)


def _is_free_text(cells: Sequence[object]) -> bool:
    phrase_count = sum(isinstance(cell, str) and bool(_PHRASE.search(cell)) for cell in cells)
    return phrase_count > 0.3 * len(cells) and not _is_numeric(cells)
