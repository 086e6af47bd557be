"""Exceptions for user errors. The command line prints them without a traceback."""

import importlib.util
from collections.abc import Iterable


class TextweaveError(ValueError):
    """Raised for invalid data, parameters or files.

    A subclass of `ValueError`. The message names the invalid input and how to correct it.

    Attributes
    ----------
    args : tuple of str
        The message, which `str(error)` also returns.
    """


class ModelFileError(TextweaveError):
    """A saved model that is missing, damaged or too new."""


class MissingExtraError(TextweaveError, ImportError):
    """A feature whose optional packages are not installed."""


def create_unknown_value_error(kind: str, value: object, choices: Iterable[str]) -> TextweaveError:
    return TextweaveError(f"Unknown {kind} {value!r}. Choose from: {', '.join(choices)}.")


def require_extra(extra: str, purpose: str, *packages: str) -> None:
    missing = [name for name in packages if importlib.util.find_spec(name) is None]
    if missing:
        raise MissingExtraError(
            f"{purpose} needs {' and '.join(missing)}. "
            f'In the textweave directory, run: pip install ".[{extra}]"'
        )
