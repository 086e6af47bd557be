"""Arguments and flags that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from textweave.io.batch import ReadOptions

Data = Annotated[Path, Argument(metavar="DATA", help="A table of texts and labels.")]
ModelDirectory = Annotated[Path, Argument(metavar="MODEL", help="A saved model's directory.")]
Group = Annotated[
    str | None,
    Option("--group", metavar="COL", help="Rows with one value in this column are never split."),
]
ModelName = Annotated[str, Option("--model", "-m", help="A name that `textweave models` lists.")]
Encoder = Annotated[
    str | None, Option("--encoder", help="A pretrained encoder: a hub name or a directory.")
]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="A model option. Repeatable.")
]
MinConfidence = Annotated[
    float, Option(min=0, max=1, metavar="P", help="Leave rows with a lower confidence blank.")
]
Precision = Annotated[
    float | None,
    Option(metavar="P", help="Select the confidence threshold that attains this precision."),
]
Seed = Annotated[int, Option("--seed", help="The random seed.")]
Device = Annotated[
    str, Option("--device", help="For networks and encoders: auto, cpu, cuda or mps.")
]
Jobs = Annotated[
    int | None, Option("--jobs", min=1, help="Maximum number of threads. [default: all cores]")
]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler whose workers see the same files.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def _create_read_options(
    text: Annotated[
        list[str] | None,
        Option(metavar="COL", help="Text column: a name or a position from 1. Repeat to join."),
    ] = None,
    label: Annotated[
        list[str] | None,
        Option(metavar="COL", help="Label column. Repeat for one 0/1 column for each label."),
    ] = None,
    no_header: Annotated[bool, Option("--no-header", help="The first row is data.")] = False,
    sheet: Annotated[str | None, Option(help="Workbook sheet: a name or a position.")] = None,
    label_sep: Annotated[
        str | None, Option(metavar="CHAR", help="Separator of labels in a cell, or 'none'.")
    ] = None,
    encoding: Annotated[str | None, Option(help="File encoding. [default: detected]")] = None,
    quote: Annotated[
        str | None, Option(metavar="CHAR", help="CSV quote character, or 'none'.")
    ] = None,
    escape: Annotated[
        str | None, Option(metavar="CHAR", help="CSV escape character, or 'none'.")
    ] = None,
) -> ReadOptions:
    return ReadOptions.from_arguments(
        text=text or (),
        label=label,
        header=not no_header,
        sheet=sheet,
        label_sep=label_sep,
        encoding=encoding,
        quote=quote,
        escape=escape,
    )


def add_read_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces a command's first parameter, a `ReadOptions`, with the flags that construct it."""
    read_signature = inspect.signature(_create_read_options)
    read_parameters = read_signature.parameters
    _, *command_parameters = inspect.signature(command).parameters.values()

    @wraps(command)
    def run_command(**arguments: object) -> None:
        bound = read_signature.bind(**{name: arguments.pop(name) for name in read_parameters})
        command(_create_read_options(**bound.arguments), **arguments)

    parameters = [*command_parameters, *read_parameters.values()]
    vars(run_command)["__signature__"] = inspect.Signature(parameters)
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command
