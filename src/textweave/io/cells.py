"""Cells that are not plain strings, and their representation in text formats."""

import base64
import json
import math
from datetime import date, time, timedelta
from decimal import Decimal

from textweave.dataset.inputs import is_missing
from textweave.io.batch import NO_LABEL_APPLIES

type NumberFormat = str | int  # An Excel format code, or the id of a built-in format


class TypedCell(str):
    """A workbook cell. The string is its CSV text, and `value` is its typed value."""

    __slots__ = ("number_format", "value")
    value: object
    number_format: NumberFormat | None


class PaddedCell(TypedCell):
    """An integer whose number format adds leading zeros, such as a postal code."""

    __slots__ = ()


class ErrorCell(TypedCell):
    """An error such as #N/A. As a text or a label it is missing (see `is_missing`)."""

    __slots__ = ()


def create_cell(
    text: str,
    value: object,
    number_format: NumberFormat | None = None,
    cell_type: type[TypedCell] = TypedCell,
) -> TypedCell:
    cell = cell_type(text)
    cell.value, cell.number_format = value, number_format
    return cell


def format_value(value: object) -> str:
    """Lossless text: ISO 8601 for dates and times, Base64 for bytes, JSON for containers."""
    match value:
        case date() | time():
            return value.isoformat()
        case timedelta():
            return format_duration(value)
        case bool():
            return "true" if value else "false"
        case Decimal():
            return f"{value:f}"
        case bytes():
            return base64.b64encode(value).decode()
        case list() | tuple() | dict():
            return json.dumps(to_json_value(value), ensure_ascii=False)
    return str(value)


def format_duration(duration: timedelta) -> str:
    """Hours, minutes and seconds, as Excel shows elapsed time: 30:00:00."""
    sign, duration = "-" if duration.days < 0 else "", abs(duration)
    minutes, seconds = divmod(duration // timedelta(seconds=1), 60)
    fraction = f".{duration.microseconds:06}" if duration.microseconds else ""
    return f"{sign}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}{fraction}"


def to_json_value(value: object) -> object:
    """`value` in the types of strict JSON, which has no NaN or infinity."""
    match value:
        case PaddedCell():
            return str(value)
        case TypedCell():
            return value.value if isinstance(value.value, int | float | None) else str(value)
        case str() | int():
            return value
        case float() if math.isinf(value):
            return "Infinity" if value > 0 else "-Infinity"
        case float():
            return None if math.isnan(value) else value
        case list() | tuple():
            return list(map(to_json_value, value))
        case dict():
            return {format_value(key): to_json_value(item) for key, item in value.items()}
    if hasattr(value, "tolist"):  # A NumPy scalar or array
        return to_json_value(value.tolist())
    return None if is_missing(value) else format_value(value)


def to_delimited_value(value: object, label_sep: str) -> object:
    """A scalar for a CSV field. A flat list is joined with `label_sep`; nested data is JSON."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, float):
        return value
    value = to_json_value(value)
    if isinstance(value, list) and all(isinstance(item, str | int | float) for item in value):
        return label_sep.join(map(str, value)) if value else NO_LABEL_APPLIES
    return format_value(value) if isinstance(value, list | dict) else value
