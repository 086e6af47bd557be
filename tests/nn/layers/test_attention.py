import pytest
import torch
from network_support import (
    create_random_adjacency,
)
from torch.nn import functional
from torch.testing import assert_close

from textweave.nn.layers import (
    DualAttention,
    LabelAttention,
)


@pytest.mark.parametrize("type_attention", [True, False])
@pytest.mark.parametrize("gamma", [0.3, 0.0])
def test_dual_attention_and_gradients_match_dense_equations(gamma, type_attention):
    layer = DualAttention(5, 2, gamma=gamma, type_attention=type_attention)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter)
    adjacencies, matrices = zip(
        create_random_adjacency(6, 6, 0), create_random_adjacency(6, 9, 1), strict=True
    )
    sources = [torch.rand(size, 5, requires_grad=True) for size in (6, 9)]
    messages = []
    for edges, features, (a1, a2) in zip(matrices, sources, layer.node_vectors, strict=True):
        logits = functional.leaky_relu((sources[0] @ a1)[:, None] + features @ a2, 0.2)
        attention = logits.masked_fill(edges == 0, -1e9).softmax(1)
        weights = gamma * edges.sum(1, keepdim=True) * attention + (1 - gamma) * edges
        messages.append(weights @ features)
    type_logits = [
        torch.cat([message @ layer.projection, messages[0] @ layer.projection], 1) @ a.flatten()
        for message, a in zip(messages, layer.type_vectors, strict=True)
    ]
    alpha = functional.leaky_relu(torch.stack(type_logits), 0.2).softmax(0)
    if not type_attention:
        alpha = torch.full_like(alpha, 0.5)
    expected = 2 * (alpha[..., None] * torch.stack(messages)).sum(0)
    actual, actual_alpha = layer(sources[0], list(zip(adjacencies, sources, strict=True)))
    assert_close(actual_alpha, alpha.T)
    inputs = [*sources, *layer.parameters()]
    results = [
        (x, *torch.autograd.grad(x.square().sum(), inputs, materialize_grads=True))
        for x in (actual, expected)
    ]
    assert_close(*results, atol=1e-4, rtol=1e-3)
    if not (gamma or type_attention):
        assert_close(actual, matrices[0] @ sources[0] + matrices[1] @ sources[1])


def test_label_attention_matches_dense_equation():
    layer, vectors = LabelAttention(4, 3, radius=0), torch.randn(1, 5, 4)
    cosines = functional.cosine_similarity(vectors[0, :3, None], layer.label_vectors, dim=2)
    logits = cosines @ layer.convolution.weight[..., 0].T + layer.convolution.bias
    expected = functional.pad(logits.relu().amax(1).softmax(0), (0, 2))
    assert_close(layer(vectors, torch.arange(5)[None] < 3)[0], expected)
