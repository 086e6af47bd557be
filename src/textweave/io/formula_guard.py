"""The apostrophe that stops a spreadsheet from evaluating a CSV cell as a formula.

A row with a guarded cell is written with every field quoted, below a minimally quoted header.
Other programs quote uniformly, so the reader can tell a guard from an apostrophe in their data.
"""

import csv
import io
import re
from collections.abc import Iterable, Sequence

# Apostrophes before a formula are guarded too, which makes the guard reversible.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[-=+@\uff0d\uff1d\uff0b\uff20])")
_NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?%?\s*")


def find_formula_indices(cells: Iterable[object]) -> list[int]:
    """Return the indices of the cells that need a guard."""
    match_formula, match_number = _FORMULA.match, _NUMBER.fullmatch
    return [
        index
        for index, cell in enumerate(cells)
        if isinstance(cell, str) and match_formula(cell) and not match_number(cell)
    ]


def is_guarded(cell: str) -> bool:
    return cell.startswith("'") and bool(find_formula_indices([cell[1:]]))


def format_rows(rows: Iterable[Sequence[object]], separator: str, quote_all: bool) -> str:
    buffer = io.StringIO()
    csv.writer(
        buffer, delimiter=separator, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    ).writerows(rows)
    return buffer.getvalue()


def matches_writer_output(row: list[str], raw_record: str, separator: str) -> bool:
    """Whether `raw_record` is exactly what our writer produces for the parsed `row`."""
    return raw_record == format_rows([row], separator, any(map(is_guarded, row)))


def remove_guards(row: list[str]) -> list[str]:
    return [cell[1:] if is_guarded(cell) else cell for cell in row]
