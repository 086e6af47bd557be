import math
import os
from collections import Counter
from itertools import chain, permutations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from textweave import build_graph, read_table

DOCUMENTS = st.lists(st.lists(st.sampled_from("abcdefg"), max_size=15), min_size=1, max_size=8)
REFERENCE_DIRECTORY = Path(os.environ.get("TEXTWEAVE_DATA", "no data")) / "reference"


def compute_reference_ppmi(documents, window_size):
    windows = [
        document[start : start + window_size]
        for document in documents
        for start in range(max(1, len(document) - window_size + 1))
    ]
    word_counts = Counter(word for window in windows for word in set(window))
    pair_counts = Counter(
        (a, b) for window in windows for a, b in permutations(window, 2) if a != b
    )
    pmi = {
        (a, b): math.log(count * len(windows) / (word_counts[a] * word_counts[b]))
        for (a, b), count in pair_counts.items()
    }
    return {pair: value for pair, value in pmi.items() if value > 0}


@given(DOCUMENTS, st.integers(2, 8))
def test_ppmi_matches_enumerated_windows(documents, window_size):
    graph = build_graph(list(map(" ".join, documents)), window=window_size)
    edges = graph.word_word.todok().items()
    actual = {(graph.words[i], graph.words[j]): weight for (i, j), weight in edges}
    assert actual == pytest.approx(compute_reference_ppmi(documents, window_size), rel=1e-5)


@given(DOCUMENTS, st.sampled_from(["tfidf", "tfiwf"]))
def test_document_edges_match_their_formula(documents, weighting):
    graph = build_graph(list(map(" ".join, documents)), weighting=weighting)
    tokens = list(chain.from_iterable(documents))

    def compute_weight(word):
        if weighting == "tfiwf":
            return math.log(len(tokens) / tokens.count(word))
        return math.log(len(documents) / sum(word in document for document in documents))

    expected = [
        [document.count(word) * compute_weight(word) for word in graph.words]
        for document in documents
    ]
    np.testing.assert_allclose(graph.doc_word.toarray(), expected, rtol=1e-5)


@pytest.mark.skipif(not REFERENCE_DIRECTORY.exists(), reason="TEXTWEAVE_DATA has no corpora")
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("r8-clean", (2_841_760, 5_482_317.315, 323_670, 1_736_777.339)),
        ("mr-clean", (1_504_598, 4_292_341.612, 196_826, 887_905.173)),
    ],
)
def test_edge_counts_and_sums_match_the_original_textgcn(name, expected):
    texts = read_table(REFERENCE_DIRECTORY / f"{name}.csv.gz").texts
    graph = build_graph(texts, tokenizer="whitespace")
    blocks = graph.word_word, graph.doc_word
    actual = [value for block in blocks for value in (block.nnz, block.data.sum(dtype=float))]
    assert actual == pytest.approx(expected, rel=1e-7)
