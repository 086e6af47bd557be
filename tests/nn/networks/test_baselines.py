import numpy as np
import pytest
import torch
from numpy.polynomial.chebyshev import chebval
from scipy import sparse
from torch.testing import assert_close

from textweave.linalg.csr import CsrMatrix
from textweave.nn.network import TargetTensors
from textweave.nn.networks.baselines import GraphCnn, GraphCnnTraining
from textweave.nn.spec import NetworkSpec
from textweave.text.tokenizer import tokenize
from textweave.text.vocabulary import Vocabulary

LAPLACIAN = np.zeros((7, 7), np.float32)  # Words 0, 3 and 6 are isolated.
LAPLACIAN[[1, 2, 4], [2, 5, 5]] = LAPLACIAN[[2, 5, 5], [1, 2, 4]] = [-0.5, -0.3, -0.6]


def create_graph_cnn(order, filter_count):
    spec = NetworkSpec(
        class_count=3,
        multilabel=False,
        vocabulary=Vocabulary.from_corpus(tokenize(["a b c d e f g"]), 1, 7),
        matrix=CsrMatrix.from_scipy(sparse.csr_array(LAPLACIAN)),
    )
    return GraphCnn(spec, max_length=9, dropout=0, order=order, filter_count=filter_count)


@pytest.mark.parametrize(("order", "filter_count"), [(2, 1), (3, 2), (5, 4)])
def test_graph_cnn_matches_dense_spectral_filters(order, filter_count):
    torch.manual_seed(0)
    network = create_graph_cnn(order, filter_count)
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter)
    texts = [[0, 1], [], [6], [2, 4, 6]] * 20  # More than one batch
    signals = np.array([np.bincount(ids, minlength=7) / max(1, len(ids)) ** 0.5 for ids in texts])
    eigenvalues, eigenvectors = np.linalg.eigh(LAPLACIAN)
    responses = chebval(eigenvalues, network.convolution.filters.weight.detach().numpy().T)
    features = np.einsum("ne,fe,me,bm->bnf", eigenvectors, responses, eigenvectors, signals)
    expected = network.head(torch.tensor(features).float().relu().flatten(1))
    actual = network([np.array(ids, np.int32) for ids in texts]).logits
    assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    gradients = [
        torch.autograd.grad(z.sin().sum(), network.head.weight) for z in (actual, expected)
    ]
    assert_close(*gradients, atol=1e-3, rtol=1e-3)


def test_graph_cnn_head_has_the_weight_decay_of_other_parameters():
    targets = TargetTensors(labels=torch.tensor([0]), weights=torch.ones(1))
    network = create_graph_cnn(3, 2)
    training = GraphCnnTraining(
        network, ["a"], targets, batch_size=1, learning_rate=0.01, weight_decay=2
    )
    for parameter in network.parameters():
        parameter.grad = torch.zeros_like(torch.nn.init.ones_(parameter))
    torch.optim.AdamW(training.get_parameter_groups(), 0.01, weight_decay=2).step()
    for parameter in network.parameters():
        assert_close(parameter, torch.full_like(parameter, 0.98))
