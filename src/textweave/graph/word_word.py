"""Word-word edges: positive pointwise mutual information over sliding windows.

    PMI(i, j) = log(W(i, j) W / (W(i) W(j)))

As in TextGCN, W(i, j) counts each pair of positions in each window, W(i) counts each window
once, and a text shorter than the window is one window. Windows are never enumerated: position p
lies in those that start from max(0, p - size + 1) to min(p, length - size).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from textweave.linalg.csr import CsrMatrix
from textweave.linalg.jit import kernel
from textweave.linalg.ragged import compute_offsets
from textweave.runtime.threads import split_work, thread_map

_PAIRS_PER_TASK = 1_000_000  # Token pairs that one thread counts at a time


class WindowCounts(NamedTuple):
    pair_windows: CsrMatrix  # W(i, j)
    word_windows: np.ndarray  # W(i)
    window_count: int  # W

    @classmethod
    def merge(cls, parts: Sequence[WindowCounts]) -> WindowCounts:
        if len(parts) == 1:
            return parts[0]
        word_windows = np.sum([part.word_windows for part in parts], axis=0)
        pairs = sum(part.pair_windows.to_scipy(len(word_windows)) for part in parts)
        return cls(
            pair_windows=CsrMatrix.from_scipy(pairs),
            word_windows=word_windows,
            window_count=sum(part.window_count for part in parts),
        )


def count_windows(
    ids: np.ndarray, offsets: np.ndarray, word_count: int, window: int
) -> WindowCounts:
    occurrence_offsets = compute_offsets(np.bincount(ids, minlength=word_count))
    occurrences = np.empty((len(ids), 3), np.int32)
    _index_occurrences(ids, offsets, occurrence_offsets[:-1].copy(), occurrences)
    word_windows = np.zeros(word_count, np.int64)

    def count_span(span: tuple[int, int]) -> CsrMatrix:
        first_word, stop_word = span
        max_context_size = 2 * min(window, len(ids))
        frequencies = np.diff(occurrence_offsets[first_word : stop_word + 1])
        capacity = 1 + np.minimum(frequencies * max_context_size, word_count).sum()
        indptr = np.zeros(stop_word - first_word + 1, np.int64)
        matrix = CsrMatrix(
            indptr=indptr, indices=np.empty(capacity, np.int32), data=np.empty(capacity, np.float32)
        )
        scratch = np.zeros(word_count, np.int64)
        _count_pairs(
            ids, occurrence_offsets, occurrences, window, first_word, scratch, word_windows, *matrix
        )
        return _trim_capacity(matrix)

    parts = thread_map(count_span, split_work(occurrence_offsets, _PAIRS_PER_TASK // window + 1))
    window_count = int(np.maximum(np.diff(offsets) - window + 1, 1).sum())
    return WindowCounts(
        pair_windows=CsrMatrix.stack(parts), word_windows=word_windows, window_count=window_count
    )


def compute_ppmi(counts: WindowCounts) -> CsrMatrix:
    """The positive entries. They overwrite `counts`, which can be large."""
    _filter_positive_pmi(
        *counts.pair_windows, counts.word_windows.astype(np.float64), float(counts.window_count)
    )
    edges = _trim_capacity(counts.pair_windows)
    np.log1p(edges.data, out=edges.data)
    return edges


def find_top_neighbors(ids: np.ndarray, edges: CsrMatrix, neighbor_count: int) -> np.ndarray:
    """Each word's top neighbors, or -1. PMI overrates rare words, so log counts scale it."""
    weighted_edges = edges.scale_columns(
        np.log1p(np.bincount(ids, minlength=edges.row_count)).astype(np.float32)
    )
    neighbors = np.full((edges.row_count, neighbor_count), -1, np.int32)
    _select_top_neighbors(*weighted_edges, neighbors, np.empty(neighbor_count, np.float32))
    return neighbors


def _trim_capacity(matrix: CsrMatrix) -> CsrMatrix:
    size = matrix.indptr[-1]
    return matrix._replace(indices=matrix.indices[:size], data=matrix.data[:size])


@kernel
def _index_occurrences(ids, offsets, cursor, occurrences):  # type: ignore[no-untyped-def]
    """Group the tokens by word. An occurrence is a position and its text's start and end."""
    for row in range(len(offsets) - 1):
        for position in range(offsets[row], offsets[row + 1]):
            index = cursor[ids[position]]
            occurrences[index, 0], occurrences[index, 1] = position, offsets[row]
            occurrences[index, 2] = offsets[row + 1]
            cursor[ids[position]] += 1


@kernel
def _count_pairs(  # type: ignore[no-untyped-def]
    ids, occurrence_offsets, occurrences, window, first_word, scratch, word_windows,
    indptr, indices, counts,
):  # fmt: skip
    """Fill W(i, j) and W(i) for the words from `first_word`. `scratch` is one dense row."""
    size = 0
    for word in range(first_word, first_word + len(indptr) - 1):
        row_start, last_counted_window = size, -1
        scratch[word] = 1  # Marks the word as already listed, which excludes self-loops.
        for index in range(occurrence_offsets[word], occurrence_offsets[word + 1]):
            position = occurrences[index, 0]
            start, end = occurrences[index, 1], occurrences[index, 2]
            first_window = max(start, position - window + 1)
            last_window = min(position, max(start, end - window))
            word_windows[word] += last_window - max(first_window - 1, last_counted_window)
            last_counted_window = last_window
            for other_position in range(first_window, min(end, last_window + window)):
                neighbor = np.uint32(ids[np.uint64(other_position)])
                indices[np.uint64(size)] = neighbor
                size += scratch[neighbor] == 0
                first_shared = max(first_window, other_position - window + 1)
                scratch[neighbor] += min(last_window, other_position) - first_shared + 1
        scratch[word] = 0
        for entry in range(row_start, size):
            counts[entry] = scratch[indices[entry]]
            scratch[indices[entry]] = 0
        indptr[word - first_word + 1] = size


@kernel
def _filter_positive_pmi(indptr, indices, counts, word_windows, window_count):  # type: ignore[no-untyped-def]
    """Compact the matrix in place to the entries of positive PMI, as exp(PMI) - 1."""
    size, row_start = 0, 0
    for word in range(len(indptr) - 1):
        for entry in range(row_start, indptr[word + 1]):
            expected = word_windows[word] * word_windows[indices[entry]]
            excess = counts[entry] * window_count - expected
            indices[size], counts[size] = indices[entry], excess / expected
            size += excess > 0
        row_start, indptr[word + 1] = indptr[word + 1], size


@kernel
def _select_top_neighbors(indptr, indices, data, neighbors, top_weights):  # type: ignore[no-untyped-def]
    for word in range(len(neighbors)):
        top_weights[:] = 0
        for entry in range(indptr[word], indptr[word + 1]):
            index = len(top_weights) - 1
            if indices[entry] == word or data[entry] <= top_weights[index]:
                continue
            while index and top_weights[index - 1] < data[entry]:
                top_weights[index] = top_weights[index - 1]
                neighbors[word, index] = neighbors[word, index - 1]
                index -= 1
            top_weights[index], neighbors[word, index] = data[entry], indices[entry]
