"""Reads the number formats of an .xlsx sheet, which python-calamine does not expose."""

import re
import zipfile
from collections import defaultdict
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

from xlsxwriter.utility import xl_cell_to_rowcol

from textweave.io.cells import NumberFormat

type SheetFormats = dict[int, dict[int, NumberFormat]]  # By column index, then by row number

_GENERAL_FORMAT_ID = 0
_DATETIME_FORMAT_ID = 22
_TEXT_FORMAT_ID = 49
_TOKEN = re.compile(r'"[^"]*"|\[[^]]*\]|\\.|.')
_DIGIT_PATTERN = re.compile(r'(?:0|"[^"]*"|\\.|[-+() ])+')


def read_number_formats(path: Path, sheet_name: str) -> SheetFormats:
    """The format of each cell that has one."""
    if not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as archive:
        if not {"xl/workbook.xml", "xl/styles.xml"} <= set(archive.namelist()):
            return {}
        formats = _read_style_formats(archive)
        if not formats:
            return {}
        sheet_xml = archive.read(_find_sheet_member(archive, sheet_name))
    # A regular expression skips unformatted cells several times faster than an XML parser.
    styled_cell = rb'[<:]c(?=[^>]*? s="(%b)")[^>]*? r="([A-Z]+)(\d+)"' % b"|".join(formats)
    columns: dict[bytes, dict[int, NumberFormat]] = defaultdict(dict)
    for style, letters, row_number in map(re.Match.groups, re.finditer(styled_cell, sheet_xml)):
        columns[letters][int(row_number)] = formats[style]
    return {xl_cell_to_rowcol(f"{name.decode()}1")[1]: rows for name, rows in columns.items()}


def _read_style_formats(archive: zipfile.ZipFile) -> dict[bytes, NumberFormat]:
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = {
        int(element.attrib["numFmtId"]): element.attrib["formatCode"]
        for element in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    format_ids = [int(style.get("numFmtId", 0)) for style in styles.iterfind("{*}cellXfs/{*}xf")]
    return {
        b"%d" % style_index: codes.get(format_id, format_id)
        for style_index, format_id in enumerate(format_ids)
        if format_id not in (_GENERAL_FORMAT_ID, _TEXT_FORMAT_ID)
    }


def _find_sheet_member(archive: zipfile.ZipFile, sheet_name: str) -> str:
    workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {element.get("Id"): element.attrib["Target"] for element in relationships}
    sheet = {e.get("name"): e for e in workbook.iterfind("{*}sheets/{*}sheet")}[sheet_name]
    target = next(targets[value] for key, value in sheet.items() if key.endswith("}id"))
    return "xl/" + target.removeprefix("/").removeprefix("xl/")


@cache
def has_time_of_day(number_format: NumberFormat) -> bool:
    if isinstance(number_format, int):
        return number_format == _DATETIME_FORMAT_ID
    return "h" in _TOKEN.findall(number_format.lower())


def pad_integer(number: int, number_format: NumberFormat) -> str | None:
    """`number` as a format such as 00000 or 000-00-0000 shows it. None for other formats."""
    literals = _split_at_digits(number_format)
    if len(literals) < 3 or number < 0:
        return None
    digits = str(number).zfill(len(literals) - 1)
    if not any(literals):
        return digits
    first_width = len(digits) - len(literals) + 2  # The first placeholder takes excess digits.
    groups = ["", digits[:first_width], *digits[first_width:]]
    return "".join(group + literal for group, literal in zip(groups, literals, strict=True))


@cache
def _split_at_digits(number_format: NumberFormat) -> list[str]:
    """The literal text around each 0 placeholder of the format for positive numbers."""
    section = str(number_format).partition(";")[0]
    literals = [""]
    if isinstance(number_format, str) and _DIGIT_PATTERN.fullmatch(section):
        for token in _TOKEN.findall(section):
            if token == "0":
                literals.append("")
            else:
                literals[-1] += token.removeprefix("\\").strip('"')
    return literals
