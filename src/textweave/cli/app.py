"""The `textweave` command. Commands import the library when they run, so `--help` is fast."""

import gc
import os
import signal
import sys
from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperOption

from textweave import __version__
from textweave.cli import data_commands, model_commands, models
from textweave.cli.display import print_stderr
from textweave.cli.messages import translate_parameters
from textweave.runtime.errors import TextweaveError

_GC_THRESHOLD = 50_000  # Allocations. Imports create many objects that are never garbage.
_SIGNAL_EXIT_BASE = 128  # Shells report a signal as this plus its number.
_COMMANDS: dict[str, Callable[..., None]] = {
    "train": data_commands.train_model,
    "predict": model_commands.predict_labels,
    "evaluate": model_commands.evaluate_model,
    "compare": data_commands.compare_models,
    "explain": model_commands.explain_text,
    "audit": data_commands.audit_labels,
    "report": model_commands.write_report,
    "graph": data_commands.export_graph,
    "serve": model_commands.serve_model,
    "models": models.list_models,
}


class _StrictCommand(TyperCommand):
    """Rejects a repeated single-value flag, of which Typer would silently keep the last value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:  # Typer's context is private.
        _, _, parameters = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(parameters).items():
            if isinstance(parameter, TyperOption) and count > 1:
                if not (parameter.multiple or parameter.is_flag):
                    ctx.fail(f"{parameter.opts[0]} takes one value, but was given {count} times.")
        return super().parse_args(ctx, args)


app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command_name, command in _COMMANDS.items():
    app.command(command_name, cls=_StrictCommand)(command)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"textweave {__version__}")
        raise typer.Exit


@app.callback()
def _parse_global_flags(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Text classification with graph neural networks."""


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(_SIGNAL_EXIT_BASE + number))
    # Idle BLAS threads busy-wait, and would compete with the numba kernels for cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_GC_THRESHOLD)
    try:
        app(prog_name="textweave")
    except TextweaveError as error:
        _exit_with_error(translate_parameters(str(error)))
    except MemoryError:
        _exit_with_error(
            "Out of memory. Use fewer rows, or lower a size option (see textweave models NAME)."
        )
    except OSError as error:
        suffix = f": {error.filename}" if error.filename else ""
        _exit_with_error(f"{error.strerror or error}{suffix}.")


def _exit_with_error(message: str) -> NoReturn:
    print_stderr(f"Error: {message}")
    sys.exit(1)
