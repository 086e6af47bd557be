import json

import numpy as np
import pytest
from sklearn.preprocessing import normalize

from textweave import build_graph
from textweave.dataset.labels import encode_labels, list_classes
from textweave.graph import subgraph
from textweave.graph.subgraph import SubgraphSelector, select_even_rows


def select_subgraph(texts, labels):
    selector = SubgraphSelector(build_graph(texts))
    targets = encode_labels(labels, list_classes(labels))
    classes = selector.find_class_words(np.arange(len(texts)), targets)
    documents = selector.create_documents(select_even_rows(len(texts)))
    return selector.graph, selector.select_subgraph(documents, classes)


def test_weights_match_the_dense_graph(multilabel_corpus):
    texts, labels = multilabel_corpus.texts, multilabel_corpus.labels
    graph, selected = select_subgraph(texts, labels)
    ids = [graph.words.index(word["name"]) for word in selected["words"]]
    ppmi, weights = graph.word_word.toarray(), graph.doc_word.toarray()
    masks = [np.array([node["name"] in row for row in labels]) for node in selected["classes"]]
    for word, word_id in zip(selected["words"], ids, strict=True):
        has_word = weights[:, word_id] > 0
        assert word["count"] == has_word.sum()
        for index, weight in word["words"]:
            assert weight == pytest.approx(ppmi[word_id, ids[index]], abs=0.006)
        for index, fraction in word["classes"]:
            assert fraction == pytest.approx(masks[index][has_word].mean(), rel=0.006)
    unit = normalize(weights)[:, ids]
    for node, mask in zip(selected["classes"], masks, strict=True):
        differences = unit[mask].mean(axis=0) - unit[~mask].mean(axis=0)
        indices, strengths = map(list, zip(*node["words"], strict=True))
        assert node["count"] == mask.sum()
        np.testing.assert_allclose(strengths, np.sort(differences)[::-1][:12], rtol=0.006)
        np.testing.assert_allclose(strengths, differences[indices], rtol=0.006)
    for edge in selected["documents"][-1]["groups"][0]["edges"]:
        expected = weights[-1, graph.words.index(edge["name"])]
        assert edge["weight"] == pytest.approx(expected, rel=0.006)


def test_size_does_not_grow_with_the_row_count():
    sizes = []
    for row_count in (3000, 12_000):
        word_ids = np.random.default_rng(0).integers(0, 2 * row_count, (row_count, 20))
        texts = [" ".join(f"w{index:05}" for index in row) for row in word_ids]
        _, selected = select_subgraph(texts, [row % 400 for row in range(row_count)])
        assert len(selected["words"]) == subgraph.MAX_WORDS
        assert len(selected["classes"]) == subgraph.MAX_CLASSES
        assert len(selected["documents"]) == subgraph.MAX_DOCUMENTS
        sizes.append(len(json.dumps(selected)))
    assert sizes[1] < 1.1 * sizes[0]
