"""Reads Excel and OpenDocument workbooks. Cells are strings that carry their typed value."""

import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path
from xml.etree.ElementTree import ParseError

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)
from xlsxwriter.utility import xl_cell_to_rowcol

from textweave.dataset.inputs import normalize_name
from textweave.io.batch import Batch, ReadOptions
from textweave.io.cells import ErrorCell, NumberFormat, PaddedCell, create_cell, format_value
from textweave.io.readers.grid import read_grid
from textweave.io.readers.number_formats import (
    SheetFormats,
    has_time_of_day,
    pad_integer,
    read_number_formats,
)
from textweave.runtime import limits
from textweave.runtime.errors import TextweaveError, create_unknown_value_error
from textweave.runtime.progress import logger

_COLUMN_AFTER_Z = re.compile(rb' r="([A-Z]{2,3})\d+"[^>/]*>')
_ROW_NUMBER = re.compile(rb' r="[A-Z]{1,3}(\d+)"[^>/]*>')
_HEADER_SEARCH_ROWS = 20
_MAX_EXACT_INTEGER = 2**53
_BLANK_CELL = create_cell("", None)


def read_excel(path: Path, options: ReadOptions) -> Iterator[Batch]:
    try:
        _check_size(path)
        with CalamineWorkbook.from_path(path) as workbook:
            sheet = _select_sheet(_load_sheets(workbook, options.sheet), options, path)
        number_formats = read_number_formats(path, sheet.name)
    except (CalamineError, zipfile.BadZipFile, zlib.error, ParseError) as error:
        reason = str(error).partition("\n")[0]
        raise TextweaveError(f"{path} is not a readable workbook: {reason}") from None
    return read_grid(_read_rows(sheet, number_formats), options, f"{path} (sheet {sheet.name})")


def _check_size(path: Path) -> None:
    limits.check_file_size(str(path), path.stat().st_size)
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        uncompressed_size = sum(member.file_size for member in archive.infolist())
        limits.check_file_size(f"{path}, uncompressed,", uncompressed_size)
        for name in archive.namelist():
            if "worksheets/" in name:
                _check_cell_count(path, archive.read(name))


def _check_cell_count(path: Path, sheet_xml: bytes) -> None:
    """Calamine allocates the bounding box of the nonempty cells. Columns A to Z always fit."""
    columns = {match[1] for match in _COLUMN_AFTER_Z.finditer(sheet_xml)}
    if not columns:
        return
    last_column = max(columns, key=lambda letters: (len(letters), letters)).decode()
    last_cell = f"{last_column}{max(int(match[1]) for match in _ROW_NUMBER.finditer(sheet_xml))}"
    if math.prod(index + 1 for index in xl_cell_to_rowcol(last_cell)) > limits.MAX_SHEET_CELLS:
        raise TextweaveError(
            f"A sheet of {path} reaches cell {last_cell}, which exceeds the limit of "
            f"{limits.MAX_SHEET_CELLS:,} cells. Delete the unused cells, or save it as CSV."
        )


def _load_sheets(workbook: CalamineWorkbook, requested: str | None) -> list[CalamineSheet]:
    """The requested sheet or else all visible worksheets, without those that are empty."""
    names = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    if requested:
        names = [_find_sheet_name(workbook.sheet_names, requested)]
    sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    return [sheet for sheet in sheets if sheet.height]


def _find_sheet_name(names: list[str], requested: str) -> str:
    by_key = {str(position): name for position, name in enumerate(names, 1)}
    by_key |= {normalize_name(name): name for name in names}
    if normalize_name(requested) not in by_key:
        raise create_unknown_value_error("sheet", requested, names)
    return by_key[normalize_name(requested)]


def _select_sheet(sheets: list[CalamineSheet], options: ReadOptions, path: Path) -> CalamineSheet:
    if not sheets:
        raise TextweaveError(f"{path} is empty.")
    if len(sheets) == 1:
        return sheets[0]
    candidates = [sheet for sheet in sheets if _has_columns(sheet, options.normalized_text_names)]
    if len(candidates) != 1:
        names = ", ".join(sheet.name for sheet in sheets)
        raise TextweaveError(f"{path} has several sheets: {names}. Choose one with `sheet`.")
    logger.info(f"Reading sheet {candidates[0].name!r} of {path}.")
    return candidates[0]


def _has_columns(sheet: CalamineSheet, names: set[str]) -> bool:
    rows = islice(sheet.iter_rows(), _HEADER_SEARCH_ROWS)
    return any(names <= set(map(normalize_name, row)) for row in rows)


def _read_rows(sheet: CalamineSheet, formats: SheetFormats) -> Iterator[tuple[int, list[str]]]:
    # `iter_rows` starts at the first row of the sheet, but at its first nonempty column.
    _, first_column = sheet.start or (0, 0)
    columns = [formats.get(first_column + index, {}) for index in range(sheet.width)]
    for row_number, row in enumerate(sheet.iter_rows(preserve_errors=True, empty_as_none=True), 1):
        cells = [
            value if type(value) is str else _to_cell(value, column_formats.get(row_number))
            for value, column_formats in zip(row, columns, strict=True)
        ]
        yield row_number, cells


def _to_cell(value: object, number_format: NumberFormat | None) -> str:
    if value is None:
        return _BLANK_CELL
    if isinstance(value, float):
        if not (value.is_integer() and abs(value) <= _MAX_EXACT_INTEGER):
            return create_cell(repr(value), value, number_format)
        integer = int(value)
        if number_format and (padded := pad_integer(integer, number_format)):
            return create_cell(padded, integer, number_format, PaddedCell)
        return create_cell(str(integer), integer, number_format)
    if isinstance(value, CellError):
        return create_cell(value.value, value.value, cell_type=ErrorCell)
    if type(value) is date and number_format and has_time_of_day(number_format):
        value = datetime.combine(value, time())  # Calamine returns midnight as a date.
    return create_cell(format_value(value), value, number_format)
