"""Results go to standard output; log messages and progress bars go to standard error."""

import json
import logging
import os
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from textweave.cli.messages import translate_parameters
from textweave.runtime.progress import Progress, logger, watch_progress
from textweave.runtime.terminal import escape_control_characters

_SPEED_ESTIMATE_SECONDS = 3600  # A large encoder can take many minutes between two reports.


def print_stderr(message: str) -> None:
    print(escape_control_characters(message), file=sys.stderr, flush=True)


def print_stdout(message: str = "") -> None:
    encoding = sys.stdout.encoding
    encoded = escape_control_characters(message).encode(encoding, "backslashreplace")
    print(encoded.decode(encoding), flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2), flush=True)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], left_aligned: Sequence[int] = (0,)
) -> None:
    """Prints one line for each row, never wrapped. `left_aligned` holds column indices."""
    from rich.cells import cell_len

    lines = [
        [" ".join(escape_control_characters(cell).split()) for cell in row]
        for row in (header, *rows)
    ]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def pad_cell(index: int, cell: str) -> str:
        padding = " " * (widths[index] - cell_len(cell))
        return cell + padding if index in left_aligned else padding + cell

    for line in lines:
        print_stdout("  ".join(pad_cell(index, cell) for index, cell in enumerate(line)).rstrip())


def truncate_text(text: str, max_length: int = 70) -> str:
    text = " ".join(text[: 10 * max_length].split())
    return text if len(text) <= max_length else f"{text[: max_length - 3]}..."


def format_percent(fraction: float) -> str:
    return f"{100 * fraction:.1f}%"


@contextmanager
def configure_runtime(
    jobs: int | None = None, device: str = "auto", *, show_progress: bool = True
) -> Iterator[None]:
    """Sets the thread limit and device, and shows the library's log and progress."""
    if jobs:
        os.environ["OMP_NUM_THREADS"] = os.environ["RAYON_NUM_THREADS"] = str(jobs)
    from numba.core import event

    from textweave.runtime.device import use_device
    from textweave.runtime.threads import limit_threads

    class CompilationListener(event.Listener):
        has_printed = False

        def on_start(self, _: object) -> None:
            if not self.has_printed:
                self.has_printed = True
                print_stderr("Compiling kernels, which takes some seconds. They are then cached.")

        def on_end(self, _: object) -> None:
            pass

    handler = _StderrHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    with ExitStack() as stack:
        stack.callback(logger.removeHandler, handler)
        stack.enter_context(event.install_listener("numba:compile", CompilationListener()))
        stack.enter_context(limit_threads(jobs))
        stack.enter_context(use_device(device))
        if show_progress and sys.stderr.isatty():
            stack.enter_context(_show_progress_bar())
        yield


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_stderr(translate_parameters(record.getMessage()))


@contextmanager
def _show_progress_bar() -> Iterator[None]:
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[detail]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=_SPEED_ESTIMATE_SECONDS,
    )
    lock = threading.Lock()

    def update_bar(step: Progress) -> None:
        with lock:
            if [task.description for task in bar.tasks] != [step.stage]:
                for task_id in bar.task_ids:
                    bar.remove_task(task_id)
                bar.add_task(step.stage, total=step.total, detail="")
            bar.update(bar.task_ids[0], completed=step.done, total=step.total, detail=step.detail)

    with bar, watch_progress(update_bar):
        yield
