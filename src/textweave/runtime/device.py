"""The device setting for networks and encoders. Does not import torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from textweave.runtime.errors import create_unknown_value_error

selected_device: ContextVar[str] = ContextVar("device", default="auto")
_DEVICE_TYPES = ["auto", "cpu", "cuda", "mps"]


@contextmanager
def use_device(name: str) -> Iterator[None]:
    if str(name).partition(":")[0] not in _DEVICE_TYPES:
        raise create_unknown_value_error("device", name, _DEVICE_TYPES)
    token = selected_device.set(str(name))
    try:
        yield
    finally:
        selected_device.reset(token)
