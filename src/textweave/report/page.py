"""Renders a template and its figures as one HTML file that needs no network."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from textweave.report.figures import Figure
from textweave.runtime.files import open_atomic_writer


def render_page(template_name: str, figures: Mapping[str, Figure | None], **context: object) -> str:
    """`figures` maps element ids to figures. A figure of None is omitted."""
    import jinja2
    from plotly.offline import get_plotlyjs

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("textweave.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["percent"] = "{:.1%}".format
    environment.filters["thousands"] = "{:,}".format
    return environment.get_template(template_name).render(
        figures={element_id: figure for element_id, figure in figures.items() if figure},
        plotly=get_plotlyjs(),
        **context,
    )


def save_text(path: str | PathLike[str], text: str) -> None:
    with open_atomic_writer(Path(path).expanduser()) as file:
        file.write(f"{text}\n".encode(errors="replace"))
