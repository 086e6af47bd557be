"""Progress callbacks and the logger. The library itself prints nothing."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

logger = logging.getLogger("textweave")


class Progress(NamedTuple):
    """A progress update, as passed to the listener of `watch_progress`.

    Attributes
    ----------
    stage : str
        The name of the current stage, such as "Training".
    done : float
        The amount of work completed in this stage, in the unit of `total`.
    total : float or None
        The amount of work in this stage, or None if it is unknown.
    detail : str
        Additional status text, such as the current epoch and loss. May be empty.
    """

    stage: str
    done: float
    total: float | None
    detail: str = ""


_listener: ContextVar[Callable[[Progress], None] | None] = ContextVar("listener", default=None)


@contextmanager
def watch_progress(listener: Callable[[Progress], None]) -> Iterator[None]:
    """Report the progress of all work in a `with` block to a callback.

    Parameters
    ----------
    listener : callable
        Called with a `Progress` for each update, possibly from several threads at once. An
        exception that it raises stops the work. In nested blocks, only the innermost is called.

    Returns
    -------
    context manager
        Restores the previous listener on exit.
    """
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report_progress(
    stage: str, done: float = 0, total: float | None = None, detail: str = ""
) -> None:
    if listener := _listener.get():
        listener(Progress(stage=stage, done=done, total=total, detail=detail))
