import numpy as np
import pytest
import torch
from network_support import (
    create_training,
    to_dense,
)
from torch.nn import functional
from torch.testing import assert_close


@pytest.mark.parametrize(
    ("name", "options"),
    [("bertgcn", {}), ("bgf", {})]
    + [("bgf", {switch: False}) for switch in ("fusion", "multilayer", "interactive")],
)
@pytest.mark.parametrize("is_cpu", [True, False])
def test_bank_step_matches_loss_and_gradient_of_dense_graph(
    corpus, tiny_encoder, monkeypatch, name, options, is_cpu
):
    training = create_training(name, corpus, tiny_encoder, encoder_epochs=0, **options)
    monkeypatch.setattr(torch.Tensor, "is_cpu", is_cpu)  # Selects the accelerator's code path
    training.start_training()
    network, batch = training.network, np.arange(5, 300, 40)
    has_fusion = name == "bgf" and options.get("fusion", True)
    is_multilayer = name == "bgf" and options.get("multilayer", True)
    graph_weight = 0.3 if options.get("interactive", True) else 1
    actual = training.compute_loss(batch)

    layers = (
        network.input_scale * network.encoder([training.inputs[row] for row in batch], True).pooled
    )
    contexts = torch.tensor([0, 3.0]).softmax(0) @ layers if is_multilayer else layers[:, -1]
    features = training.bank.index_copy(0, torch.tensor(batch), contexts)
    if has_fusion:
        word_features = to_dense(training.term_weights) @ network.word_vectors
        features = network.fusion(torch.cat([features, word_features], 1))
    edges = to_dense(network.to_adjacency(training.edges.doc_word))
    word_count, loops = edges.shape[1], torch.tensor(training.edges.self_loop_weights[:, 0])
    adjacency = torch.block_diag(torch.eye(word_count), torch.diag(loops))
    adjacency[word_count:, :word_count], adjacency[:word_count, word_count:] = edges, edges.T
    features = torch.cat([torch.zeros(word_count, 32), features])
    hidden = functional.elu(network.first(adjacency @ features))
    if is_multilayer:
        hidden = torch.cat([hidden, features], 1)
    graph_logits = (adjacency @ network.second(hidden))[word_count + batch] + network.bias
    probabilities = graph_weight * graph_logits.softmax(1) + (1 - graph_weight) * network.head(
        contexts
    ).softmax(1)
    expected = functional.nll_loss(probabilities.log(), training.targets.labels[batch])

    parameters = [network.first.weight, next(network.encoder.parameters())]
    parameters += [network.word_vectors] if has_fusion else []
    results = [(loss, *torch.autograd.grad(loss, parameters)) for loss in (actual, expected)]
    assert_close(*results, atol=1e-6, rtol=1e-3)


@pytest.mark.parametrize("fine_tune", [True, False])
def test_encoder_gets_gradients_only_with_fine_tune(corpus, tiny_encoder, fine_tune):
    training = create_training("bgf", corpus, tiny_encoder, encoder_epochs=0, fine_tune=fine_tune)
    training.start_training()
    training.compute_loss(np.arange(8)).backward()
    assert training.network.layer_mixing.scores.grad.any()
    assert {parameter.grad is not None for parameter in training.network.encoder.parameters()} == {
        fine_tune
    }


@pytest.mark.parametrize("name", ["bertgcn", "bgf"])
def test_graph_does_not_override_confident_encoder(corpus, tiny_encoder, name):
    network = create_training(name, corpus, tiny_encoder, encoder_epochs=0).network
    network.bias.data[0], network.head.bias.data[1] = 50, 5
    logits, _ = network.run_inference(network.preprocess_texts(corpus.test_texts))
    assert set(logits.argmax(axis=1)) == {1}
