import numpy as np

from textweave import build_graph
from textweave.graph.word_word import WindowCounts, compute_ppmi, count_windows, find_top_neighbors
from textweave.linalg.csr import CsrMatrix
from textweave.text.tokenizer import tokenize


def test_merged_shard_counts_match_the_whole_corpus(corpus):
    tokens = tokenize(corpus.texts)
    word_count = len(tokens.words)
    shards = [tokens.take(np.arange(start, len(tokens), 2)) for start in (0, 1)]
    counts = [count_windows(shard.ids, shard.offsets, word_count, 20) for shard in shards]
    actual = compute_ppmi(WindowCounts.merge(counts)).to_scipy(word_count)
    assert abs(actual - build_graph(corpus.texts).word_word).max() < 1e-6


def test_top_neighbors_match_full_sort(corpus):
    edges = build_graph(corpus.texts[:40]).word_word
    edges.data = np.random.default_rng(0).random(edges.nnz, np.float32)
    links = find_top_neighbors(np.arange(edges.shape[0]), CsrMatrix.from_scipy(edges), 3)
    np.testing.assert_array_equal(links, np.argsort(-edges.toarray(), axis=1)[:, :3])
