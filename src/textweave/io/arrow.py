"""Converts Arrow columns to Python values without losing precision."""

import re
from contextlib import suppress
from datetime import timedelta

import pyarrow as pa

from textweave.io.cells import format_duration

_MICROSECOND_DIGITS = re.compile(r"\.\d{6}")


def to_python_values(column: pa.Array | pa.ChunkedArray) -> list[object]:
    """Maps become dicts. A value that Python's types cannot hold becomes a string."""
    # Depending on whether pandas is installed, `to_pylist` truncates or rejects nanoseconds.
    if "[ns" not in str(column.type):
        with suppress(OverflowError, KeyError):  # A year after 9999, or a duplicate map key
            return column.to_pylist(maps_as_pydicts="strict")
    return list(map(_convert_scalar, column))


def _convert_scalar(scalar: pa.Scalar) -> object:
    if not scalar.is_valid:
        return None
    if isinstance(scalar, pa.StructScalar):
        return {name: _convert_scalar(item) for name, item in scalar.items()}
    if isinstance(scalar, pa.ListScalar):
        return to_python_values(scalar.values)
    if getattr(scalar.type, "unit", None) == "ns":
        return _convert_nanoseconds(scalar.value, scalar.type)
    try:
        return scalar.as_py()
    except OverflowError:
        return scalar.cast(pa.string()).as_py()


def _convert_nanoseconds(count: int, data_type: pa.DataType) -> object:
    if pa.types.is_duration(data_type):
        if count % 1000 == 0:
            return timedelta(microseconds=count // 1000)
        seconds, fraction = divmod(abs(count), 10**9)
        return (
            f"{'-' if count < 0 else ''}{format_duration(timedelta(seconds=seconds))}.{fraction:09}"
        )
    microseconds, remainder = divmod(count, 1000)
    is_time = pa.types.is_time(data_type)
    coarse_type = pa.time64("us") if is_time else pa.timestamp("us", data_type.tz)
    value = pa.scalar(microseconds, coarse_type).as_py()
    if not remainder:
        return value
    text = value.isoformat(timespec="microseconds")
    return _MICROSECOND_DIGITS.sub(lambda digits: f"{digits[0]}{remainder:03}", text)
