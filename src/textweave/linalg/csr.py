"""A CSR matrix with fixed dtypes, which kernels take without constructing a SciPy object."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, NamedTuple

import numpy as np

from textweave.linalg.jit import kernel
from textweave.linalg.ragged import compute_offsets, take_segments
from textweave.linalg.simd import LANE_COUNT, load, load_first, multiply_add, store, zeros
from textweave.runtime.schema import Stored
from textweave.runtime.threads import split_work, thread_map

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix, sparray, spmatrix

_PRODUCTS_PER_TASK = 20_000_000  # Multiplications; enough to amortize the start of a thread
_BLOCK_WIDTH = 3 * LANE_COUNT  # Columns that are accumulated in registers at once


class CsrMatrix(NamedTuple):
    indptr: Annotated[np.ndarray, Stored("indptr")]  # int64
    indices: Annotated[np.ndarray, Stored("indices")]  # int32; -1 marks an unknown column
    data: Annotated[np.ndarray, Stored("data")]  # float32

    @property
    def row_count(self) -> int:
        return len(self.indptr) - 1

    @staticmethod
    def empty(row_count: int) -> CsrMatrix:
        return CsrMatrix(
            indptr=np.zeros(row_count + 1, np.int64),
            indices=np.empty(0, np.int32),
            data=np.empty(0, np.float32),
        )

    @staticmethod
    def from_scipy(matrix: sparray | spmatrix) -> CsrMatrix:
        matrix = matrix.tocsr()
        return CsrMatrix(
            indptr=matrix.indptr.astype(np.int64),
            indices=matrix.indices.astype(np.int32, copy=False),
            data=matrix.data.astype(np.float32, copy=False),
        )

    @staticmethod
    def from_dense(matrix: np.ndarray) -> CsrMatrix:
        """Unlike that of BLAS, the rounding of `matmul` does not depend on the batch."""
        row_count, column_count = matrix.shape
        indices = np.empty(matrix.shape, np.int32)
        indices[:] = np.arange(column_count, dtype=np.int32)
        indptr = np.arange(row_count + 1) * column_count
        return CsrMatrix(indptr=indptr, indices=indices.ravel(), data=matrix.ravel())

    @staticmethod
    def from_ids(ids: np.ndarray) -> CsrMatrix:
        """An entry of 1 for each id in a row of `ids`, where -1 is padding."""
        return CsrMatrix(
            indptr=np.arange(len(ids) + 1) * ids.shape[1],
            indices=ids.ravel().astype(np.int32),
            data=np.ones(ids.size, np.float32),
        ).drop_unknown()

    @staticmethod
    def stack(matrices: Sequence[CsrMatrix]) -> CsrMatrix:
        """Concatenate `matrices` vertically."""
        if len(matrices) == 1:
            return matrices[0]
        return CsrMatrix(
            indptr=compute_offsets(np.concatenate([np.diff(matrix.indptr) for matrix in matrices])),
            indices=np.concatenate([matrix.indices for matrix in matrices]),
            data=np.concatenate([matrix.data for matrix in matrices]),
        )

    def to_scipy(self, column_count: int) -> csr_matrix:
        from scipy.sparse import csr_matrix

        indptr, indices, data = self.drop_unknown()
        return csr_matrix((data, indices, indptr), shape=(self.row_count, column_count))

    def drop_unknown(self) -> CsrMatrix:
        is_known = self.indices >= 0
        if is_known.all():
            return self
        return CsrMatrix(
            indptr=compute_offsets(is_known)[self.indptr],
            indices=self.indices[is_known],
            data=self.data[is_known],
        )

    def take(self, rows: np.ndarray) -> CsrMatrix:
        indices, indptr = take_segments(self.indices, self.indptr, rows)
        data, _ = take_segments(self.data.view(np.int32), self.indptr, rows)
        return CsrMatrix(indptr=indptr, indices=indices, data=data.view(np.float32))

    def append_entries(self, other: CsrMatrix) -> CsrMatrix:
        """Each row's entries, followed by those of the same row in `other`."""
        order = np.arange(2 * self.row_count).reshape(2, -1).T.ravel()
        interleaved = CsrMatrix.stack([self, other]).take(order)
        return interleaved._replace(indptr=interleaved.indptr[::2].copy())

    def scale_columns(self, column_factors: np.ndarray) -> CsrMatrix:
        return self._replace(data=self.data * column_factors[self.indices])

    def scale_rows(self, row_factors: np.ndarray) -> CsrMatrix:
        entry_factors = np.repeat(row_factors.astype(np.float32), np.diff(self.indptr))
        return self._replace(data=self.data * entry_factors)

    def sum_rows(self) -> np.ndarray:
        single_column = self._replace(indices=np.zeros(len(self.indices), np.int32))
        return single_column.matmul(np.ones((1, 1), np.float32))[:, 0]

    def get_entry_rows(self) -> np.ndarray:
        """Return the row index of each entry."""
        return np.repeat(np.arange(self.row_count), np.diff(self.indptr))

    def has_known_entries(self) -> np.ndarray:
        """Return, for each row, whether it has an entry in a known column."""
        mask = np.zeros(self.row_count, bool)
        _mark_known_rows(self.indptr, self.indices, mask)
        return mask

    def matmul(self, dense: np.ndarray, add_to: np.ndarray | None = None) -> np.ndarray:
        """Return `self @ dense`. Entries whose column is not a row of `dense` count as zero.

        If `add_to` is given, the product is added to it in place. It must be C-ordered float32.
        """
        out = np.zeros((self.row_count, dense.shape[1]), np.float32) if add_to is None else add_to
        if not dense.size:
            return out
        dense = np.ascontiguousarray(dense, np.float32)

        def multiply_rows(span: tuple[int, int]) -> None:
            _add_product(*self, dense, out, *span, np.empty(LANE_COUNT, np.float32))

        entries_per_task = _PRODUCTS_PER_TASK // dense.shape[1] + 1
        if len(self.data) < entries_per_task:
            multiply_rows((0, len(out)))
        else:
            thread_map(multiply_rows, split_work(self.indptr, entries_per_task))
        return out


@kernel
def _mark_known_rows(indptr, indices, mask):  # type: ignore[no-untyped-def]
    for row in range(len(mask)):
        for entry in range(indptr[row], indptr[row + 1]):
            if indices[entry] >= 0:
                mask[row] = True
                break


@kernel
def _add_product(indptr, indices, data, dense, out, start_row, end_row, buffer):  # type: ignore[no-untyped-def]
    # Multiplying by `in_range` avoids a branch: an unknown column reads row 0 with weight 0.
    height, width = dense.shape
    blocks_end = width - width % _BLOCK_WIDTH
    for row in range(start_row, end_row):
        for column in range(0, blocks_end, _BLOCK_WIDTH):
            target = row * width + column
            sum_0 = load(out, target)
            sum_1 = load(out, target + LANE_COUNT)
            sum_2 = load(out, target + 2 * LANE_COUNT)
            for entry in range(indptr[row], indptr[row + 1]):
                index, weight = indices[np.uint64(entry)], data[np.uint64(entry)]
                in_range = np.uint32(index) < height
                weight, source = weight * np.float32(in_range), index * in_range * width + column
                sum_0 = multiply_add(sum_0, weight, load(dense, source))
                sum_1 = multiply_add(sum_1, weight, load(dense, source + LANE_COUNT))
                sum_2 = multiply_add(sum_2, weight, load(dense, source + 2 * LANE_COUNT))
            store(out, target, sum_0)
            store(out, target + LANE_COUNT, sum_1)
            store(out, target + 2 * LANE_COUNT, sum_2)
        for column in range(blocks_end, width, LANE_COUNT):
            total, lane_count = zeros(), min(LANE_COUNT, width - column)
            for entry in range(indptr[row], indptr[row + 1]):
                index, weight = indices[np.uint64(entry)], data[np.uint64(entry)]
                in_range = np.uint32(index) < height
                weight, source = weight * np.float32(in_range), index * in_range * width + column
                total = multiply_add(total, weight, load_first(dense, source, lane_count))
            store(buffer, 0, total)
            for lane in range(lane_count):
                out[row, column + lane] += buffer[lane]
