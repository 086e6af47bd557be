"""Adjacency matrices on a device. Rows are target nodes, and columns are source nodes."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from textweave.linalg.csr import CsrMatrix
from textweave.linalg.ragged import compute_offsets
from textweave.nn.device import copy_to_device

if TYPE_CHECKING:
    from scipy.sparse import csr_array, csr_matrix

type Adjacency = SparseAdjacency | DiagonalAdjacency | Tensor
type _Context = Any  # Autograd's context takes arbitrary attributes.

# On CUDA, one thread sums a whole bag, so the longest row would determine a product's duration.
_MAX_BAG_SIZE_BY_DEVICE_TYPE = {"cuda": 128}


@dataclass(frozen=True)
class DiagonalAdjacency:
    """Self-loops alone: `A @ X` scales each row of X.

    Parameters
    ----------
    weights : Tensor of shape (nodes, 1)
        The weight of each node's self-loop.
    """

    weights: Tensor

    def __matmul__(self, features: Tensor) -> Tensor:
        return self.weights * features


class SparseAdjacency:
    """A CSR matrix whose product with dense features is differentiable.

    `A @ X` maps (columns, features) to (rows, features). Neither it nor its gradient allocates a
    tensor of shape (edges, features): the backward pass multiplies by a cached transpose.

    Parameters
    ----------
    matrix : CsrMatrix
        The edge weights, as float32.
    column_count : int
        The number of source nodes.
    device : torch.device or str
        The device of the features.
    symmetric : bool
        Whether the matrix equals its transpose, which then is not stored.
    """

    def __init__(
        self,
        matrix: CsrMatrix,
        column_count: int,
        device: torch.device | str = "cpu",
        *,
        symmetric: bool = False,
    ) -> None:
        self._matrix = matrix
        self._is_symmetric = symmetric
        self.column_count = column_count
        self.indptr = copy_to_device(matrix.indptr.astype(np.int32), device)
        self.indices = copy_to_device(matrix.indices, device)
        self.weights = copy_to_device(matrix.data, device)

    @classmethod
    def from_scipy(
        cls, matrix: csr_array | csr_matrix, device: torch.device | str = "cpu"
    ) -> SparseAdjacency:
        """Copy a SciPy sparse matrix to `device`."""
        return cls(CsrMatrix.from_scipy(matrix), matrix.shape[1], device)

    def __matmul__(self, features: Tensor) -> Tensor:
        return self.matmul(features)

    def matmul(self, features: Tensor, edge_weights: Tensor | None = None) -> Tensor:
        """The product with `features`. `edge_weights` of shape (edges,) replace the matrix's."""
        # On a CPU, embedding_bag is faster than torch's CSR product. On CUDA, it is
        # deterministic, which cuSPARSE's default algorithm is not.
        bag_offsets, row_offsets = self._bags
        product = functional.embedding_bag(
            self.indices,
            features.detach().contiguous(),
            bag_offsets,
            mode="sum",
            per_sample_weights=self.weights if edge_weights is None else edge_weights,
            include_last_offset=True,
        )
        if row_offsets is not None:
            product = torch.segment_reduce(
                product, "sum", offsets=row_offsets, initial=0, unsafe=True
            )
            if product.requires_grad:  # Autograd saves the result, and callers modify it in place.
                product = product.clone()
        if not (features.requires_grad and torch.is_grad_enabled()):
            return product
        constant_weights = None if edge_weights is None else edge_weights.detach()
        return _FeatureGradient.apply(product, features, self, constant_weights)

    def sum_endpoints(self, row_values: Tensor, column_values: Tensor) -> Tensor:
        """For each edge (i, j), `row_values[i] + column_values[j]`."""
        return _EndpointSum.apply(row_values, column_values, self)

    def sum_rows(self, edge_values: Tensor) -> Tensor:
        """For each row, the sum of `edge_values` over its edges."""
        return torch.segment_reduce(edge_values, "sum", offsets=self.indptr, initial=0, unsafe=True)

    def transpose(self) -> SparseAdjacency:
        """The transpose, which is computed once."""
        return self if self._is_symmetric else self._transposition[0]

    @cached_property
    def _bags(self) -> tuple[Tensor, Tensor | None]:
        """The offsets of each bag's edges and, if any row is split, of each row's bags."""
        indptr, device = self._matrix.indptr, self.indices.device
        max_size = _MAX_BAG_SIZE_BY_DEVICE_TYPE.get(device.type)
        if max_size is None or np.diff(indptr).max(initial=0) <= max_size:
            return self.indptr, None
        bag_counts = -(-np.diff(indptr) // max_size)
        row_offsets = compute_offsets(bag_counts)
        indices_in_row = np.arange(row_offsets[-1]) - np.repeat(row_offsets[:-1], bag_counts)
        starts = np.repeat(indptr[:-1], bag_counts) + max_size * indices_in_row
        bag_offsets = np.append(starts, indptr[-1]).astype(np.int32)
        return copy_to_device(bag_offsets, device), copy_to_device(row_offsets, device)

    @cached_property
    def _edge_rows(self) -> Tensor:
        rows = self._matrix.get_entry_rows().astype(np.int32)
        return copy_to_device(rows, self.indices.device)

    @cached_property
    def _transposition(self) -> tuple[SparseAdjacency, Tensor]:
        """The transpose, and for each of its edges the index of that edge in this matrix."""
        matrix, device = self._matrix, self.indices.device
        numbered = matrix._replace(data=np.arange(len(matrix.data), dtype=np.int32))
        edge_order = numbered.to_scipy(self.column_count).T.tocsr()
        transposed = CsrMatrix.from_scipy(edge_order)._replace(data=matrix.data[edge_order.data])
        return (
            SparseAdjacency(transposed, matrix.row_count, device),
            copy_to_device(edge_order.data, device),
        )


class _FeatureGradient(torch.autograd.Function):
    """The identity on a product `A @ X`, which gives X the gradient `A.T @ gradient`."""

    @staticmethod
    def forward(
        context: _Context,
        product: Tensor,
        features: Tensor,
        adjacency: SparseAdjacency,
        edge_weights: Tensor | None,
    ) -> Tensor:
        context.adjacency, context.edge_weights = adjacency, edge_weights
        return product.detach()

    @staticmethod
    def backward(context: _Context, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        if context.edge_weights is None:
            return gradient, context.adjacency.transpose() @ gradient, None, None
        transposed, edge_order = context.adjacency._transposition
        edge_weights = context.edge_weights.index_select(0, edge_order)
        return gradient, transposed.matmul(gradient, edge_weights), None, None


class _EndpointSum(torch.autograd.Function):
    @staticmethod
    def forward(
        context: _Context, row_values: Tensor, column_values: Tensor, adjacency: SparseAdjacency
    ) -> Tensor:
        context.adjacency = adjacency
        edge_values = row_values.index_select(0, adjacency._edge_rows)
        return edge_values.add_(column_values.index_select(0, adjacency.indices))

    @staticmethod
    def backward(context: _Context, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        transposed, edge_order = context.adjacency._transposition
        column_gradient = transposed.sum_rows(gradient.index_select(0, edge_order))
        return context.adjacency.sum_rows(gradient), column_gradient, None
