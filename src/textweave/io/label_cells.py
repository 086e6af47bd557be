"""Parses the cells of a label column: scalars, joined labels, written lists and JSON objects."""

import ast
import json
import re
from collections import defaultdict

from textweave.dataset.indicators import parse_indicator
from textweave.dataset.inputs import Cell
from textweave.dataset.labels import (
    apply_spellings,
    count_labels,
    find_canonical_spellings,
    get_label_key,
    normalize_labels,
)
from textweave.io.batch import NO_LABEL_APPLIES
from textweave.runtime.errors import TextweaveError

NO_SEPARATOR = "none"
_MIN_POSITIVE_SCORE = 0.5
_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ITEM = re.compile(rf"{_STRING}|(?>-?\d+\.?\d*(?:e[-+]?\d+)?)|true|false", re.IGNORECASE)
_ITEMS = rf"\s*(?:(?:{_ITEM.pattern})(?:\s*[,;]\s*|\s+|(?=[\])}}])))"
_LITERAL_LIST = re.compile(rf"\[{_ITEMS}*+\s*\]|[({{](?=['\"]){_ITEMS}++[)}}]|\(\)", re.IGNORECASE)
_BARE_LIST = re.compile(r"\[[^\[\]]*\]|\{[^{}:]*\}")
_BARE_VECTOR = re.compile(r"[01](?:(?:[,;|] ?| )[01]){2,}")
_OBJECT_START = re.compile(r"""(\[\s*)?\{\s*(['"][^'"]*['"]\s*:|\})""")
_DELIMITER = re.compile(r"[\W_]+")
_COMMON_SEPARATORS = (";", ",", "#")


def parse_labels(cells: list[Cell], separator: str | None, source: str) -> list[Cell]:
    """None for a blank cell, lists for multi-label data, and one spelling for each class."""
    cell_types = set(map(type, cells))
    strings = set(cells if cell_types == {str} else filter(str.__instancecheck__, cells))
    parsed = _parse_strings({cell for cell in strings if cell.strip()}, separator, source)
    if cell_types == {str} and not parsed and _are_canonical(strings):
        return cells
    if parsed:
        cells = [parsed.get(cell, cell) if isinstance(cell, str) else cell for cell in cells]
    if (parsed or cell_types & {dict, list}) and any(map(_is_object, cells)):
        cells = unwrap_single_labels([_decode_object(cell, source) for cell in cells])
    labels = normalize_labels(cells)
    return apply_spellings(labels, find_canonical_spellings(count_labels(labels)))


def unwrap_single_labels(labels: list[Cell]) -> list[Cell]:
    """Scalars if every list has one label: annotation tools also export single labels as lists."""
    if any(isinstance(row, list) and len(row) != 1 for row in labels):
        return labels
    return [row[0] if isinstance(row, list) else row for row in labels]


def get_choices(value: dict[str, Cell]) -> list[Cell] | None:
    """The labels in a Label Studio result value. A taxonomy path is one label."""
    if isinstance(paths := value.get("taxonomy"), list):
        return ["/".join(map(str, path)) if isinstance(path, list) else path for path in paths]
    return choices if isinstance(choices := value.get("choices"), list) else None


def get_output_separator(label_sep: str | None) -> str:
    return "|" if label_sep in (None, "", NO_SEPARATOR) else str(label_sep)


def _are_canonical(labels: set[str]) -> bool:
    """Whether no label is blank, padded or a variant of another, so that no cell changes."""
    is_stripped = all(label and label == label.strip() for label in labels)
    return is_stripped and len(set(map(get_label_key, labels))) == len(labels)


def _parse_strings(cells: set[str], separator: str | None, source: str) -> dict[str, Cell]:
    """The list or object that each cell encodes. A cell that is one label has no entry."""
    parsed = {cell: value for cell in cells if (value := _parse_literal(cell.strip())) is not None}
    scalars = cells - parsed.keys()
    if separator == NO_SEPARATOR:
        return parsed if not scalars or any(map(_is_object, parsed.values())) else {}
    bare = {
        cell: _split_list(cell, separator) for cell in scalars if _BARE_LIST.fullmatch(cell.strip())
    }
    scalars -= bare.keys()
    # Among scalars, `[deleted]` is a class name and `[a, b]` is a list.
    parsed |= {
        cell: items
        for cell, items in bare.items()
        if not scalars or len(items) > 1 or not scalars.isdisjoint(items)
    }
    if all(map(_BARE_VECTOR.fullmatch, scalars)):
        return parsed | {cell: _DELIMITER.split(cell) for cell in scalars}
    if separator:
        return {cell: cell.split(separator) for cell in cells - parsed.keys()} | parsed
    _reject_joined_labels(scalars, source)
    return parsed


def _parse_literal(cell: str) -> Cell:
    """A list or object as JSON, Python or NumPy prints it; otherwise None."""
    if cell == NO_LABEL_APPLIES or _LITERAL_LIST.fullmatch(cell):
        return list(map(_unquote_item, _ITEM.findall(cell)))
    return _load_literal(cell) if _OBJECT_START.match(cell) else None


def _load_literal(text: str) -> Cell:
    for load in (json.loads, ast.literal_eval):
        try:
            return load(text)
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
            continue
    return None


def _unquote_item(item: str) -> str:
    if item[0] not in "'\"":
        return item
    return ("\\" in item and _load_literal(item)) or item[1:-1]


def _split_list(cell: str, separator: str | None) -> list[str]:
    content = cell.strip()[1:-1]
    separator = next((x for x in (separator, ",", ";", "|") if x and x in content), ",")
    return [item.strip().strip("'\"") for item in content.split(separator)]


def _is_object(cell: object) -> bool:
    return isinstance(cell[0] if isinstance(cell, list) and cell else cell, dict)


def _decode_object(cell: Cell, source: str) -> Cell:
    """The labels of Label Studio's `{"choices": [...]}` or spaCy's `{"label": score}`."""
    if not _is_object(cell):
        return cell
    if isinstance(cell, list) and len(cell) == 1:
        return _decode_object(cell[0], source)
    if isinstance(cell, dict):
        if (choices := get_choices(cell)) is not None:
            return choices
        scores = {name: parse_indicator(value) for name, value in cell.items() if value is not None}
        if all(score is not None and 0 <= score <= 1 for score in scores.values()):
            positives = [name for name in scores if (scores[name] or 0) >= _MIN_POSITIVE_SCORE]
            return positives if scores else None
    raise TextweaveError(
        f"The label {cell!r:.80} in {source} is an object, but not one of scores from 0 to 1. "
        "Select one of its keys with `label='COLUMN.KEY'`."
    )


def _reject_joined_labels(cells: set[str], source: str) -> None:
    keys = set(map(get_label_key, cells))
    positions = defaultdict(set)
    for cell in cells:
        for separator in _COMMON_SEPARATORS:
            for position, part in enumerate(cell.split(separator) if separator in cell else ()):
                positions[get_label_key(part)].add(position)
    # A part that occurs at several positions is a label even if it never occurs alone.
    part_keys = keys | {key for key in positions if len(positions[key]) > 1}
    for cell in sorted(cells):
        for separator in _list_delimiters(cell):
            parts = [get_label_key(part) for part in cell.split(separator) if part.strip()]
            if separator in _COMMON_SEPARATORS:
                is_joined = len(parts) > 1 and not part_keys.isdisjoint(parts)
            else:
                is_joined = len(set(parts)) > 1 and keys.issuperset(parts)
            if is_joined or separator == "|":
                raise TextweaveError(
                    f"The label {cell!r:.60} in {source} looks like several labels. Set "
                    f"`label_sep={separator!r}` to split such cells, or "
                    f"`label_sep={NO_SEPARATOR!r}` to keep each as one class."
                )


def _list_delimiters(cell: str) -> list[str]:
    """Candidate separators, longest first. The point of a number such as 1.5 is not one."""
    if parse_indicator(cell) is not None:
        return []
    runs = {run.strip(" ") or " " for run in _DELIMITER.findall(cell)}
    candidates = runs | set("".join(runs)) | ({" and "} if " and " in cell else set())
    return sorted(candidates, key=lambda candidate: (-len(candidate), candidate))
