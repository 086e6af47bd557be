from pathlib import Path

import numpy as np
import pytest
import torch

from textweave import load
from textweave.text.tokenizer import hash_word


@pytest.mark.parametrize(
    ("name", "options"),
    [("hgcnla", {"gamma": 0.5}), ("hgcnla", {"node_attention": False}), ("hgat", {})],
)
def test_edges_reproduce_the_first_layer(create_classifier, corpus, name, options):
    """The layer's inputs and output are captured during an ordinary prediction."""
    classifier = create_classifier(name, epochs=5, **options).fit(corpus.texts, corpus.labels)
    predictor, text = classifier.pipeline_.predictor, corpus.test_texts[0]
    layer, calls = predictor.network.document_attention[0], []
    generator = torch.Generator().manual_seed(0)
    for parameter in (layer.node_vectors, layer.type_vectors):  # Far from uniform attention
        parameter.data.normal_(0, 3, generator=generator)
    with layer.register_forward_hook(lambda _, inputs, output: calls.append((inputs, output))):
        predictor.decision_function([text])
    [((targets, blocks), (expected, expected_type_attention))] = calls
    (document_adjacency, documents), (_, words), *_ = blocks

    [attention] = predictor.compute_attention([text])
    keys = np.array([hash_word(edge.words[0]) for edge in attention.words], np.uint64)
    word_states = words[predictor.spec.vocabulary.index.find(keys)].detach()
    prototype_ids = [i for i in document_adjacency.indices.tolist() if i < len(documents) - 1]
    actual = attention.self_loop.weight * targets[0]
    actual += torch.tensor([edge.weight for edge in attention.words]) @ word_states
    for edge, index in zip(attention.prototypes, prototype_ids, strict=True):
        actual += edge.weight * documents[index]
    torch.testing.assert_close(actual, expected[0])
    assert bool(attention.prototypes) == (name == "hgcnla")
    assert list(attention.type_attention.values()) == expected_type_attention[0].tolist()

    node_attention = [edge.attention for edge in attention.words]
    if options.get("node_attention", True):
        target_vector, source_vector = layer.node_vectors[1].detach()
        logits = targets[0] @ target_vector + word_states @ source_vector
        softmax = torch.nn.functional.leaky_relu(logits, 0.2).softmax(0)
        np.testing.assert_allclose(node_attention, softmax, rtol=1e-4)
    else:
        assert set(node_attention) == {None}


def test_version_1_prototypes_are_not_described(corpus):
    predictor = load(Path(__file__).parents[2] / "saved/1/hgcnla").pipeline_.predictor
    attentions = predictor.compute_attention(corpus.test_texts[:5])
    prototypes = [edge for attention in attentions for edge in attention.prototypes]
    assert prototypes
    assert not any(edge.words for edge in prototypes)
