import pytest
import torch
from network_support import (
    create_random_adjacency,
)
from torch.testing import assert_close

from textweave.nn.layers import (
    ChebyshevConvolution,
    DiagonalAdjacency,
    GraphConvolution,
)


def test_graph_convolution_matches_dense_equation():
    adjacency, dense = create_random_adjacency(6, 9, seed=0)
    layer, features, loops = GraphConvolution(9, 3), torch.rand(9, 9), torch.rand(6, 1)
    torch.nn.init.normal_(layer.bias)
    assert_close(layer(adjacency, features), dense @ features @ layer.weight + layer.bias)
    assert_close(layer(adjacency), layer(dense, torch.eye(9)))
    messages = torch.rand(6, 3)
    assert_close(
        layer.aggregate((adjacency, layer.weight), (DiagonalAdjacency(loops), messages)),
        dense @ layer.weight + torch.diag(loops[:, 0]) @ messages + layer.bias,
    )


def test_chebyshev_convolution_matches_spectral_filter():
    _, dense = create_random_adjacency(6, 6, seed=0)
    laplacian, signals, layer = (dense + dense.T) / 12, torch.rand(6, 2), ChebyshevConvolution(5, 3)
    eigenvalues, eigenvectors = torch.linalg.eigh(laplacian)
    responses = torch.cos(eigenvalues.arccos()[:, None] * torch.arange(5)) @ layer.filters.weight.T
    expected = torch.einsum("ne,ef,me,mb->bnf", eigenvectors, responses, eigenvectors, signals)
    assert_close(layer(laplacian, signals), expected)


def test_chebyshev_convolution_raises_on_order_below_two():
    with pytest.raises(ValueError, match="order must be at least 2; got 1"):
        ChebyshevConvolution(1, 3)
