import torch
from torch.testing import assert_close

from textweave.nn.layers import (
    SynonymGraphConvolution,
    TextLevelMessagePassing,
)


def test_message_passing_matches_loop_over_tokens():
    offsets, text_ids = [-1, 1, 2], [0, 0, 0, 1, 1]
    layer, states = TextLevelMessagePassing(4, 6, offsets), torch.randn(5, 3)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter)
    node_ids, edge_ids = torch.randint(4, (5,)), torch.randint(6, (5, 3))
    mask = torch.tensor(
        [[0 <= n + k < 5 and text_ids[n + k] == text_ids[n] for k in offsets] for n in range(5)]
    )
    actual = layer(states, node_ids, edge_ids, mask)
    for n in range(5):
        messages = [
            layer.edge_weights.weight[edge_ids[n, i]] * states[n + k]
            if mask[n, i]
            else torch.zeros(3)
            for i, k in enumerate(offsets)
        ]
        gate = layer.gate_logits.weight[node_ids[n]].sigmoid()
        assert_close(actual[n], (1 - gate) * torch.stack(messages).amax(0) + gate * states[n])


def test_synonym_convolution_matches_dense_gcn():
    layer = SynonymGraphConvolution(3, 2, 8, radius=1, synonym_weight=0.5)
    words, synonyms = torch.randn(1, 5, 3), torch.randn(3, 2)  # The last position is padding.
    synonym_mask = torch.tensor([[[1, 1], [0, 0], [1, 0], [0, 0], [0, 0]]]).bool()
    adjacency = torch.eye(7)
    for first, second, weight in [
        (0, 1, 1),
        (1, 2, 1),
        (2, 3, 1),
        (0, 4, 0.5),
        (0, 5, 0.5),
        (2, 6, 0.5),
    ]:
        adjacency[first, second] = adjacency[second, first] = weight
    scale = adjacency.sum(1).rsqrt()
    adjacency = scale[:, None] * adjacency * scale
    features = torch.cat([layer.word_projection(words[0, :4]), layer.synonym_projection(synonyms)])
    expected = (adjacency @ layer.second((adjacency @ features).relu())).relu()
    actual = layer(words, torch.arange(5)[None] < 4, synonyms, synonym_mask)
    assert_close(actual[0, :4], expected[:4])
