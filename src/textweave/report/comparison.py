"""Writes a comparison as JSON, Markdown or HTML."""

import json
from collections.abc import Callable
from os import PathLike
from pathlib import Path

from textweave.analysis.ranking import Comparison
from textweave.report.figures import plot_score_against_time, plot_score_intervals
from textweave.report.page import render_page, save_text
from textweave.runtime.errors import create_unknown_value_error


def save_comparison(result: Comparison, path: str | PathLike[str]) -> None:
    """Write a comparison to a file.

    Parameters
    ----------
    result : Comparison
        What `compare` returned.
    path : str or path
        The extension sets the format: `.json`, `.md`, or `.html` for an offline page.

    Raises
    ------
    TextweaveError
        If the extension is none of these.
    """
    save_text(path, get_comparison_formatter(Path(path))(result))


def get_comparison_formatter(path: Path) -> Callable[[Comparison], str]:
    formatters: dict[str, Callable[[Comparison], str]] = {
        ".html": _render_comparison,
        ".json": lambda comparison: json.dumps(comparison.to_dict(), indent=2),
        ".md": Comparison.to_markdown,
    }
    if path.suffix.lower() not in formatters:
        raise create_unknown_value_error("format", path.suffix, formatters)
    return formatters[path.suffix.lower()]


def _render_comparison(comparison: Comparison) -> str:
    return render_page(
        "comparison.html",
        {"scores": plot_score_intervals(comparison), "times": plot_score_against_time(comparison)},
        title="Model comparison",
        caption=comparison.caption(),
        table=comparison.table(),
    )
