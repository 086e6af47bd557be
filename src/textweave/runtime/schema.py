"""Markers that declare how a record is saved.

    row_count: Annotated[int, Stored("rows")]

The key is part of the format and the attribute name is not, so either can change alone.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

# A tree of JSON values and NumPy arrays. Its shape depends on the record that it encodes.
type State = dict[str, Any]


@dataclass(frozen=True)
class Stored:
    """The key under which a field is saved. A field without this marker is not saved."""

    key: str


class Validated(ABC):
    """A record with invariants that its field types do not express."""

    @abstractmethod
    def validate(self) -> None:
        """Raise `ModelFileError` unless every shape and index is valid. Runs after loading."""
