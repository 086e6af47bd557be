"""The `models` command."""

from dataclasses import fields
from typing import Annotated

from typer import Argument

from textweave.cli.display import print_stdout, print_table


def list_models(name: Annotated[str | None, Argument(metavar="[NAME]")] = None) -> None:
    """List the built-in and installed models, or one model's options."""
    from textweave.models.options import describe_allowed_values
    from textweave.models.registry import get_model, list_model_names

    if name is None:
        summaries = [(model_name, _get_summary(model_name)) for model_name in list_model_names()]
        print_table(("model", ""), summaries, left_aligned=(0, 1))
        return
    model = get_model(name)
    print_stdout(f"{name}: {model.summary}\n")
    rows = [
        (
            field.name,
            str(field.default).lower() if isinstance(field.default, bool) else field.default,
            f"{field.metadata['help']} ({describe_allowed_values(field)})",
        )
        for field in fields(model.options_type)
    ]
    print_table(("option", "default", ""), rows, left_aligned=(0, 1, 2))


def _get_summary(name: str) -> str:
    from textweave.models.registry import get_model

    try:
        return get_model(name).summary
    except Exception as error:  # One broken third-party package must not hide the other models.
        return f"Cannot be loaded: {error}"
