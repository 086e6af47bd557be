"""The Numba decorator: kernels compile on first use, are cached on disk and release the GIL."""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numba

_compile = partial(numba.njit, nogil=True, fastmath=True, error_model="numpy")
# Numba's cache detects edits only to a kernel's own file, but kernels inline this package's SIMD
# code and take its types. Cache files are named after the function, so its name has a checksum.
_SOURCE_CHECKSUM = zlib.crc32(
    b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))
)


def kernel(function: Callable[..., object]) -> Callable[..., Any]:
    """Compile `function`. Numba infers its types, so the result is untyped."""
    function.__qualname__ += f"_{_SOURCE_CHECKSUM:08x}"
    try:
        return _compile(cache=True)(function)
    except RuntimeError:  # Neither the package nor the user's cache is writable.
        return _compile()(function)
