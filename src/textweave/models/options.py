"""Model options. An option's default, limits and help are written once, in its dataclass."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Integral, Real
from typing import Any, ClassVar, Protocol

from textweave.runtime.errors import TextweaveError, create_unknown_value_error

type OptionField = dataclasses.Field[Any]

_TRUE_STRINGS = ("true", "on", "yes", "1")
_FALSE_STRINGS = ("false", "off", "no", "0")


class Options(Protocol):
    """A frozen dataclass whose fields are declared with `option`."""

    __dataclass_fields__: ClassVar[dict[str, OptionField]]


def option[Value: (bool, int, float, str)](
    default: Value, help: str, low: float = 0, high: float = math.inf, choices: tuple[str, ...] = ()
) -> Value:
    """Declare a field of a model's options dataclass.

    Parameters
    ----------
    default : bool, int, float or str
        The default, whose type is the option's type.
    help : str
        One line for `textweave models NAME`.
    low, high : float
        The inclusive limits of a number.
    choices : tuple of str, optional
        The allowed values of a string.

    Returns
    -------
    dataclasses.Field
    """
    metadata = {"help": help, "low": low, "high": high, "choices": choices}
    return dataclasses.field(default=default, metadata=metadata)


def override_default[Value: (bool, int, float, str)](
    options_type: type[Options], name: str, default: Value
) -> Value:
    """The option `name` of `options_type`, with another default."""
    metadata = options_type.__dataclass_fields__[name].metadata
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class ThesaurusOption:
    thesaurus: str = option(
        "", "A WordNet directory, or a file with one synonym group on each line"
    )


def parse_options[OptionsT: Options](
    options_type: type[OptionsT], values: Mapping[str, object], model_name: str
) -> OptionsT:
    """A value may have the option's type, or be a string as typed on a command line."""
    fields = {field.name: field for field in dataclasses.fields(options_type)}
    if unknown_names := [name for name in values if name not in fields]:
        raise create_unknown_value_error(f"option of {model_name}", unknown_names[0], fields)
    return options_type(**{name: _parse_value(fields[name], x) for name, x in values.items()})


def describe_allowed_values(field: OptionField) -> str:
    if isinstance(field.default, bool):
        return "true or false"
    if isinstance(field.default, str):
        return " or ".join(field.metadata["choices"]) or "text"
    noun = "an integer" if isinstance(field.default, int) else "a number"
    low, high = field.metadata["low"], field.metadata["high"]
    return f"{noun} from {low:g} to {high:g}" if high < math.inf else f"{noun} of at least {low:g}"


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    """Parses `name=value` strings. Trailing spaces are kept, because `prefix` needs them."""
    values = {}
    for assignment in assignments:
        name, equals_sign, value = assignment.partition("=")
        if not equals_sign:
            raise TextweaveError(f"Write an option as name=value; got {assignment!r}.")
        values[name.strip().replace("-", "_")] = value.lstrip()
    return values


def _parse_value(field: OptionField, value: object) -> bool | int | float | str:
    if isinstance(field.default, bool):
        if str(value).lower() in _TRUE_STRINGS + _FALSE_STRINGS:
            return str(value).lower() in _TRUE_STRINGS
    elif isinstance(field.default, str):
        if not field.metadata["choices"] or value in field.metadata["choices"]:
            return str(value)
    elif isinstance(value, str | (Integral if isinstance(field.default, int) else Real)):
        with suppress(ValueError, OverflowError):
            number = int(str(value)) if isinstance(field.default, int) else float(value)
            if field.metadata["low"] <= number <= field.metadata["high"] and math.isfinite(number):
                return number
    raise TextweaveError(
        f"Option {field.name} must be {describe_allowed_values(field)}; got {value!r}."
    )
