"""Writes an Excel workbook. A value that Excel cannot hold exactly is written as text."""

import io
import math
import tempfile
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from typing import IO

import xlsxwriter
from xlsxwriter.exceptions import XlsxFileError
from xlsxwriter.format import Format
from xlsxwriter.worksheet import FORMULA_ERROR_CODES, Worksheet

from textweave.dataset.inputs import is_missing
from textweave.io.batch import Batch, align_columns, to_cells
from textweave.io.cells import ErrorCell, TypedCell, to_delimited_value
from textweave.runtime.errors import TextweaveError

_MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384
_MAX_CELL_CHARACTERS = 32_767
_MAX_DIGITS = 15  # Significant decimal digits
_EPOCH = datetime(1899, 12, 31)
_COLUMN_WIDTH = 19  # Excel shows ### for a date that is wider than its column.
_TEMPORAL_FORMATS: dict[type, str] = {
    datetime: "yyyy-mm-dd hh:mm:ss",
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


class _ExactFloat(float):
    """XlsxWriter formats numbers with 16 digits, but a float can need 17."""

    def __format__(self, _: str) -> str:
        return repr(self).removesuffix(".0")


def write_excel(batches: Iterable[Batch], file: IO[bytes], label_sep: str) -> None:
    buffer = io.BytesIO()
    with tempfile.TemporaryDirectory() as directory:
        workbook = xlsxwriter.Workbook(buffer, {"constant_memory": True, "tmpdir": directory})
        get_format = cache(lambda code: code and workbook.add_format({"num_format": code}))
        sheet, row_index = workbook.add_worksheet(), 0
        sheet.freeze_panes(1, 0)
        for batch in align_columns(batches):
            rows = list(zip(*map(to_cells, batch.values()), strict=True))
            if row_index == 0:
                sheet.set_column(0, max(0, len(batch) - 1), _COLUMN_WIDTH)
                rows.insert(0, tuple(batch))
            for cells in rows:
                for column_index, cell in enumerate(cells):
                    value, number_format = _to_excel_value(cell, label_sep)
                    _write_value(sheet, (row_index, column_index), value, get_format(number_format))
                row_index += 1
        try:
            workbook.close()
        except XlsxFileError as error:
            raise TextweaveError(f"The workbook could not be written: {error}") from None
    file.write(buffer.getbuffer())


def _to_excel_value(cell: object, label_sep: str) -> tuple[object, str | int | None]:
    """The value to store, and its number format."""
    if type(cell) is str or isinstance(cell, ErrorCell):
        return cell, None
    if isinstance(cell, TypedCell):
        return cell.value, cell.number_format or _get_temporal_format(cell.value)
    if is_missing(cell):
        return None, None
    if _is_representable(cell):
        return cell, _get_temporal_format(cell)
    return str(to_delimited_value(cell, label_sep)), None


def _get_temporal_format(value: object) -> str | None:
    return next((code for kind, code in _TEMPORAL_FORMATS.items() if isinstance(value, kind)), None)


def _is_representable(value: object) -> bool:
    """Excel has 15 significant digits, milliseconds, no time zones and no dates before 1900."""
    match value:
        case float():
            return math.isfinite(value)
        case int():
            return abs(value) < 10**_MAX_DIGITS
        case Decimal():
            return value.is_finite() and Decimal(f"{float(value):.{_MAX_DIGITS}g}") == value
        case date() if value.year <= _EPOCH.year:
            return False
        case datetime() | time():
            return value.tzinfo is None and value.microsecond % 1000 == 0
        case timedelta():
            return value.days >= 0 and value.microseconds % 1000 == 0
    return isinstance(value, date)


def _write_value(
    sheet: Worksheet, position: tuple[int, int], value: object, cell_format: Format | None
) -> None:
    match value:
        case None:
            return
        case ErrorCell() if value in FORMULA_ERROR_CODES:
            status = sheet.write_error(*position, value)
        case str():
            status = _write_string(sheet, position, value)
        case bool():
            status = sheet.write_boolean(*position, value)
        case int() | float() | Decimal():
            status = sheet.write_number(*position, _ExactFloat(value), cell_format)
        case datetime(year=1900, month=1, day=1):  # XlsxWriter would drop this date.
            status = sheet.write_datetime(*position, value - _EPOCH, cell_format)
        case _:
            status = sheet.write_datetime(*position, value, cell_format)
    if status:
        raise TextweaveError(
            f"Row {position[0]:,} does not fit Excel, whose limits are {_MAX_ROWS:,} rows, "
            f"{_MAX_COLUMNS:,} columns and {_MAX_CELL_CHARACTERS:,} characters in a cell. "
            "Write CSV or Parquet."
        )


def _write_string(sheet: Worksheet, position: tuple[int, int], text: str) -> int:
    """Never creates a formula or a hyperlink."""
    text = text.encode(errors="backslashreplace").decode()
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would not escape it.
        return sheet.write_rich_string(*position, text[0], text[1], text[2:])
    return sheet.write_string(*position, text)
