import numpy as np
import pytest
import torch
from network_support import (
    create_training,
    to_dense,
)
from torch.nn import functional
from torch.testing import assert_close

from textweave.dataset.targets import Targets
from textweave.nn.networks.hgcnla import sample_visible_rows


def test_labels_of_hidden_rows_change_no_logit(corpus):
    training, is_visible = create_training("hgcnla", corpus), np.arange(320) % 3 == 0
    labels = training.labels

    def compute_logits(is_scrambled):
        ids = np.where(is_scrambled[:, None], (labels.ids * 3 + 1) % 4, labels.ids)
        training.labels = Targets(ids, labels.classes, False)
        split = training.create_split(is_visible)
        return training.propagate_labels(*training.compute_first_layer(), split)[0].logits

    expected = compute_logits(np.zeros(320, bool))
    assert torch.equal(compute_logits(~is_visible), expected)
    assert not torch.allclose(compute_logits(is_visible), expected)


@pytest.mark.parametrize("row_count", [2, 7, 100, 333])
def test_every_row_is_a_target_about_equally_often(row_count):
    target_counts = np.sum(~np.array(sample_visible_rows(row_count, 0.7, seed=0)), axis=0)
    assert target_counts.min() > 0
    assert np.ptp(target_counts) <= 1


def test_hgcnla_without_label_nodes_and_neighbors_is_hgat(corpus):
    trainings = [
        create_training("hgcnla", corpus, label_nodes=False, neighbours=0),
        create_training("hgat", corpus),
    ]
    assert_close(*(training.compute_transductive_logits() for training in trainings))
    assert_close(*(training.compute_loss(np.random.default_rng(0)) for training in trainings))


@pytest.mark.parametrize("contrastive", [True, False])
def test_contrastive_adds_two_terms_to_loss_on_hidden_rows(corpus, contrastive):
    training = create_training(
        "hgcnla", corpus, contrastive=contrastive, contrast_hidden=0.2, temperature=0.01
    )
    split = training.splits[np.random.default_rng(0).integers(len(training.splits))]
    is_visible = to_dense(split.document_label).sum(1) > 0
    assert is_visible.sum() == 0.7 * 320
    output, label_logits = training.propagate_labels(*training.compute_first_layer(), split)

    def compute_loss(logits):
        return functional.cross_entropy(logits[~is_visible], training.targets.labels[~is_visible])

    expected = compute_loss(output.logits)
    if contrastive:
        for weight, documents, labels in [
            (0.2, output.hidden.documents, output.hidden.labels),
            (0.1, output.logits, label_logits),
        ]:
            cosines = functional.cosine_similarity(documents[:, None], labels, dim=2, eps=1e-12)
            expected = expected + weight * compute_loss(cosines / 0.01)
    assert_close(training.compute_loss(np.random.default_rng(0)), expected)


@pytest.mark.parametrize("name", ["hgat", "hgcnla"])
@pytest.mark.parametrize("node_attention", [True, False])
@pytest.mark.parametrize("type_attention", [True, False])
def test_only_enabled_attention_levels_affect_loss(corpus, name, node_attention, type_attention):
    training = create_training(
        name, corpus, node_attention=node_attention, type_attention=type_attention
    )
    training.compute_loss(np.random.default_rng(0)).backward()
    for layer in (training.network.word_attention, *training.network.document_attention):
        assert (layer.node_vectors.grad is not None) == node_attention
        assert (layer.type_vectors.grad is not None) == type_attention


@pytest.mark.parametrize("is_enabled", [True, False])
def test_word_word_edges_get_attention_on_request(corpus, is_enabled):
    training = create_training("hgcnla", corpus, word_word_attention=is_enabled)
    training.compute_loss(np.random.default_rng(0)).backward()
    from_words, from_documents = training.network.word_attention.node_vectors.grad
    assert from_words.any() == is_enabled
    assert from_documents.any()


@pytest.mark.parametrize("neighbor_count", [0, 3])
def test_documents_link_to_their_nearest_neighbors(corpus, neighbor_count):
    training = create_training("hgcnla", corpus, neighbours=neighbor_count)
    edges = to_dense(training.adjacency.documents)
    assert_close(edges[:, -320:], torch.diag(training.documents.self_loops.weights[:, 0]))
    neighbor_edges = edges[:, :-320]
    assert ((neighbor_edges > 0).sum(1) == neighbor_count).all()
    if neighbor_count:
        features = to_dense(training.documents.unit_features)
        cosines = (features @ features.T).fill_diagonal_(0).topk(neighbor_count).values
        assert_close(
            neighbor_edges.topk(neighbor_count).values,
            0.02 * cosines / cosines.sum(1, keepdim=True),
        )
