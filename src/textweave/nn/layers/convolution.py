"""Convolutions over a graph that is given as an adjacency matrix."""

import torch
from torch import Tensor, nn

from textweave.nn.layers.adjacency import Adjacency, SparseAdjacency
from textweave.nn.operations import create_glorot_parameter


class GraphConvolution(nn.Module):
    """The graph convolution of Kipf and Welling (2017), without its activation.

        H = Â X W + b

    Â is (targets, sources), X is (sources, input_size) and H is (targets, output_size). A graph
    that is stored in blocks calls `transform` for each node type, and then `aggregate`.

    Parameters
    ----------
    input_size, output_size : int
        Features of each source node and of each target node.
    """

    def __init__(self, input_size: int, output_size: int) -> None:
        super().__init__()
        self.weight = create_glorot_parameter(input_size, output_size)
        self.bias = nn.Parameter(torch.zeros(output_size))

    def forward(
        self, adjacency: Adjacency, features: Tensor | SparseAdjacency | None = None
    ) -> Tensor:
        """Â X W + b, for a normalized `adjacency`. Without `features`, nodes are one-hot."""
        return self.aggregate((adjacency, self.transform(features)))

    def transform(self, features: Tensor | SparseAdjacency | None = None) -> Tensor:
        """The messages X W. Without `features`, X is the identity."""
        return self.weight if features is None else features @ self.weight

    def aggregate(self, *blocks: tuple[Adjacency, Tensor]) -> Tensor:
        """Σ_t Â_t M_t + b, over pairs of a column block of Â and its sources' messages."""
        total, *products = (adjacency @ messages for adjacency, messages in blocks)
        for product in products:
            total.add_(product)
        return total.add_(self.bias)


class ChebyshevConvolution(nn.Module):
    """The spectral convolution of Defferrard et al. (2016), over scalar signals.

        y = Σ_k θ_k T_k(L) x        T_0 = I,  T_1 = L,  T_k = 2 L T_(k-1) - T_(k-2)

    L is (nodes, nodes), with eigenvalues in [-1, 1]. x is (nodes, batch), and y is
    (batch, nodes, filter_count).

    Parameters
    ----------
    order : int
        The number of polynomials, at least 2.
    filter_count : int
        Output features of each node.
    """

    def __init__(self, order: int, filter_count: int) -> None:
        super().__init__()
        if order < 2:
            raise ValueError(f"order must be at least 2; got {order}.")
        self.order = order
        self.filters = nn.Linear(order, filter_count, bias=False)

    def forward(self, laplacian: Adjacency, signals: Tensor) -> Tensor:
        terms = [signals, laplacian @ signals]
        while len(terms) < self.order:
            terms.append((laplacian @ terms[-1]).mul(2).sub_(terms[-2]))
        # The batch axis stays contiguous, so no term is transposed in memory.
        outputs = self.filters.weight @ torch.stack(terms).flatten(1)
        return outputs.unflatten(1, signals.shape).permute(2, 1, 0)
