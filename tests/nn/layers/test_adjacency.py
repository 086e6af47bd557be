import pytest
import torch
from network_support import (
    create_random_adjacency,
    to_dense,
)
from torch.testing import assert_close

from textweave.nn.layers.adjacency import _MAX_BAG_SIZE_BY_DEVICE_TYPE


@pytest.mark.parametrize("max_bag_size", [None, 1, 2])
def test_product_and_gradients_match_dense_matrix(monkeypatch, max_bag_size):
    monkeypatch.setitem(_MAX_BAG_SIZE_BY_DEVICE_TYPE, "cpu", max_bag_size)
    adjacency, dense = create_random_adjacency(30, 5, seed=0)
    assert not dense.any(1).all()  # An empty row has no bag.
    features = torch.rand(5, 4, requires_grad=True)
    edge_weights = torch.rand(len(adjacency.weights), requires_grad=True)
    reweighted = torch.zeros_like(dense).masked_scatter(dense != 0, edge_weights)
    for actual, expected, inputs in [
        (adjacency @ features, dense @ features, [features]),
        (
            adjacency.matmul(features, edge_weights).relu_(),
            reweighted @ features,
            [features, edge_weights],
        ),
    ]:
        assert_close(
            *[(x, *torch.autograd.grad(x.square().sum(), inputs)) for x in (actual, expected)]
        )


def test_transpose_and_edge_reductions_match_dense_matrix():
    adjacency, dense = create_random_adjacency(6, 9, seed=0)
    rows, columns = torch.rand(6), torch.rand(9)
    assert_close(to_dense(adjacency.transpose()), dense.T)
    assert_close(adjacency.sum_rows(adjacency.weights), dense.sum(1))
    assert_close(adjacency.sum_endpoints(rows, columns), (rows[:, None] + columns)[dense != 0])
