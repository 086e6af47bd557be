"""Formats stored results as Markdown tables with one value in each cell."""

from functools import cache
from statistics import mean
from typing import NamedTuple

import harness

MISSING = "\u2013"  # The cell of a run that has no result


class Column(NamedTuple):
    """A table column that shows the mean of `field` over the matching result rows."""

    title: str
    field: str
    decimals: int = 0
    scale: int = 1


def create_percent_column(title, field, decimals=1):
    return Column(title, field, decimals=decimals, scale=100)


@cache
def _read_results(result_name):
    return harness.read_result_file(harness.RESULTS_DIRECTORY / f"{result_name}.json")


def select_results(result_name, **key):
    return [row for row in _read_results(result_name) if harness.matches_key(row, key)]


def format_cell(result_name, column, **key):
    values = [
        row[column.field] for row in select_results(result_name, **key) if column.field in row
    ]
    return f"{column.scale * mean(values):,.{column.decimals}f}" if values else MISSING


def format_table(header, rows, key_count=1):
    """Format a table. The first `key_count` columns are left-aligned, the others right-aligned."""
    alignments = ["---"] * key_count + ["--:"] * (len(header) - key_count)
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in (header, alignments, *rows))


def format_listing(result_name, key_titles, columns, labels=None, **key):
    """Format one row for each distinct combination of the fields in `key_titles`.

    `key_titles` maps a key field to its column title, and `labels` maps a key value to its text.
    Rows are grouped by the first key field.
    """
    labels = labels or {}
    results = select_results(result_name, **key)
    key_values = dict.fromkeys(tuple(row[field] for field in key_titles) for row in results)
    group_order = [values[0] for values in key_values]
    rows = []
    for values in sorted(key_values, key=lambda values: group_order.index(values[0])):
        row_key = key | dict(zip(key_titles, values, strict=True))
        rows.append(
            [
                f"{value:,}" if isinstance(value, int) else labels.get(value, value)
                for value in values
            ]
            + [format_cell(result_name, column, **row_key) for column in columns]
        )
    header = [*key_titles.values(), *(column.title for column in columns)]
    return format_table(header, rows, key_count=len(key_titles))
