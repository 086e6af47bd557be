"""Term frequency matrices."""

import numpy as np

from textweave.linalg.csr import CsrMatrix
from textweave.linalg.jit import kernel

_HALF_BOOST_POSITION = np.float32(20)  # The token position at which the position boost is halved
_SUBLINEAR_TABLE = 1 + np.log(np.arange(1, 65, dtype=np.float32))  # For the counts 1 to 64


def count_terms(ids: np.ndarray, offsets: np.ndarray, term_count: int) -> CsrMatrix:
    """Count each distinct id in each row."""
    return _build_matrix(ids, offsets, term_count, sublinear=False, position_boost=0.0)


def count_terms_sublinear(
    ids: np.ndarray, offsets: np.ndarray, term_count: int, position_boost: float = 0.0
) -> CsrMatrix:
    """Return 1 + log(count), times up to 1 + `position_boost` for a term that occurs early."""
    return _build_matrix(
        ids, offsets, term_count, sublinear=True, position_boost=float(position_boost)
    )


def _build_matrix(
    ids: np.ndarray, offsets: np.ndarray, term_count: int, sublinear: bool, position_boost: float
) -> CsrMatrix:
    indptr = np.zeros(len(offsets), np.int64)
    indices, data = np.empty(len(ids), np.int32), np.empty(len(ids), np.float32)
    last_entries = np.full(term_count, -1, np.int32)
    first_positions = np.empty(min(len(ids), term_count) + 1, np.int32)
    _count_rows(
        ids,
        offsets,
        last_entries,
        first_positions,
        sublinear,
        position_boost,
        indptr,
        indices,
        data,
    )
    return CsrMatrix(indptr=indptr, indices=indices[: indptr[-1]], data=data[: indptr[-1]])


@kernel
def _count_rows(  # type: ignore[no-untyped-def]
    ids, offsets, last_entries, first_positions, sublinear, position_boost, indptr, indices, data
):
    entry_count = 0
    for row in range(len(offsets) - 1):
        row_start = entry_count
        for position in range(offsets[row], offsets[row + 1]):
            # Branchless, since repeated terms are unpredictable.
            term = np.uint32(ids[np.uint64(position)])
            is_new = last_entries[term] < row_start
            slot = np.uint32(entry_count if is_new else last_entries[term])
            indices[np.uint64(entry_count)], data[np.uint64(entry_count)] = term, 0
            first_positions[np.uint64(entry_count - row_start)] = position - offsets[row]
            data[slot] += 1
            last_entries[term] = slot
            entry_count += is_new
        indptr[row + 1] = entry_count
        for entry in range(row_start, entry_count if sublinear else row_start):
            count = data[entry]
            in_table = count <= len(_SUBLINEAR_TABLE)
            frequency = _SUBLINEAR_TABLE[int(count) - 1] if in_table else 1 + np.log(count)
            first_position = np.float32(first_positions[entry - row_start])
            decay = _HALF_BOOST_POSITION / (_HALF_BOOST_POSITION + first_position)
            data[entry] = frequency * (1 + position_boost * decay)
