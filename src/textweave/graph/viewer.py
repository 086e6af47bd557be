"""Renders a subgraph as HTML with inline styles, script and data."""

from textweave.graph.subgraph import Subgraph


def render_viewer(subgraph: Subgraph) -> str:
    """A fragment for a page whose content security policy allows inline scripts and styles."""
    return _render_template("viewer.html", subgraph=subgraph)


def render_viewer_page(subgraph: Subgraph, title: str = "") -> str:
    return _render_template("page.html", subgraph=subgraph, title=title or "Corpus graph")


def _render_template(template_name: str, **context: object) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("textweave.graph"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template(template_name).render(**context)
