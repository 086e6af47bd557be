from collections import Counter
from itertools import chain

import numpy as np
import pytest
import torch
from network_support import (
    create_training,
)
from scipy import sparse
from torch.testing import assert_close

from textweave import (
    build_graph,
)
from textweave.nn.device import seed_torch
from textweave.text.tokenizer import tokenize


@pytest.mark.parametrize("tau", [0, 3])
def test_textgcn_logits_match_dense_equations(corpus, tau):
    training = create_training("textgcn", corpus, degree_regularization=tau)
    graph = build_graph(corpus.texts)
    network = training.network
    word_ids = {word: row for row, word in enumerate(network.spec.vocabulary.words.strings)}
    word_weight = network.first.weight[[word_ids[word] for word in graph.words]]
    first_weight = torch.cat([word_weight, training.document_weight])
    blocks = sparse.block_array([[graph.word_word, graph.doc_word.T], [graph.doc_word, None]])
    adjacency = torch.tensor(blocks.toarray()) + torch.eye(blocks.shape[0])
    degrees = adjacency.sum(1)
    word_degrees = degrees[: len(graph.words)]
    shifted = word_degrees + tau * word_degrees.mean()
    word_degrees[:] = shifted * (word_degrees**2 / shifted).sum() / word_degrees.sum()
    scale = degrees.rsqrt()
    adjacency = scale[:, None] * adjacency * scale
    expected = adjacency @ (adjacency @ first_weight).relu() @ network.second.weight
    actual = training.compute_transductive_logits()
    assert_close(actual, expected[len(graph.words) :], atol=1e-7, rtol=1e-4)


@pytest.mark.parametrize("name", ["inductgcn", "pt-inductgcn", "hgat"])
def test_training_text_as_new_text_gets_its_transductive_logits(corpus, name):
    training = create_training(name, corpus)
    training.finish_epoch()
    expected = training.compute_transductive_logits().detach()
    np.testing.assert_allclose(training.create_validator(corpus.texts)(), expected, atol=1e-6)


def test_pt_inductgcn_weights_words_by_cubed_iwf(corpus):
    spec = create_training("pt-inductgcn", corpus).network.spec
    counts = Counter(chain(*tokenize(corpus.texts).to_tokens()))
    frequencies = np.array([counts[word] for word in spec.vocabulary.words.strings])
    iwf = np.log(frequencies.sum() / frequencies)
    np.testing.assert_allclose(spec.word_weights.edge_weights, iwf**3 / iwf.mean() ** 2, rtol=1e-5)


@pytest.mark.parametrize("rate", [0.0, 0.5])
def test_edge_dropout_is_unbiased_noise_in_training(corpus, rate):
    training = create_training("inductgcn", corpus, dropout=0.0, edge_dropout=rate)
    with torch.no_grad(), seed_torch(0):
        first_layer = training.compute_first_layer()
        expected = training(*first_layer)
        samples = torch.stack([training.train()(*first_layer) for _ in range(400)])
    assert torch.equal(samples[0], expected) == (rate == 0)
    assert (samples.mean(0) - expected).norm() < 0.05 * expected.norm()
