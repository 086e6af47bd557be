"""Ragged arrays: flat values, with the offset at which each segment starts."""

import numpy as np

from textweave.linalg.jit import kernel


@kernel
def _compute_segment_offsets(starts, ends, segments, offsets):  # type: ignore[no-untyped-def]
    total = 0
    for index in range(len(segments)):
        total += ends[segments[index]] - starts[segments[index]]
        offsets[index + 1] = total


@kernel
def _copy_segments(values, starts, segments, offsets, out):  # type: ignore[no-untyped-def]
    for index in range(len(segments)):
        source, target = np.uint64(starts[segments[index]]), np.uint64(offsets[index])
        while target < np.uint64(offsets[index + 1]):
            out[target] = values[source]
            source, target = source + np.uint64(1), target + np.uint64(1)


def compute_offsets(lengths: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    offsets[1:] = lengths
    np.add.accumulate(offsets, out=offsets)
    return offsets


def gather_segments(
    values: np.ndarray, starts: np.ndarray, ends: np.ndarray, segments: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Concatenate `values[starts[i] : ends[i]]` for each `i` in `segments`; also return offsets."""
    segments = np.ascontiguousarray(segments, np.int32)
    offsets = np.zeros(len(segments) + 1, np.int64)
    _compute_segment_offsets(starts, ends, segments, offsets)
    out = np.empty(offsets[-1], values.dtype)
    _copy_segments(values, starts, segments, offsets, out)
    return out, offsets


def take_segments(
    values: np.ndarray, offsets: np.ndarray, segments: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    return gather_segments(values, offsets[:-1], offsets[1:], segments)
