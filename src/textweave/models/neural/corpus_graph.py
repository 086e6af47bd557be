"""The options and the graph of the models that train on the corpus graph."""

import os
import sys
from dataclasses import dataclass, replace

import numpy as np

from textweave.graph.normalization import (
    NormalizedGraph,
    build_normalized_graph,
    compute_max_edge_count,
)
from textweave.models.neural.model import NetworkOptions, TrainingData
from textweave.models.options import option
from textweave.nn.spec import NetworkSpec
from textweave.runtime.errors import TextweaveError
from textweave.runtime.progress import report_progress
from textweave.text.counts import count_terms
from textweave.text.tokenizer import tokenize
from textweave.text.vocabulary import Vocabulary

# A corpus is large, and its vocabulary is pruned, above this mean length and from this size.
_LARGE_CORPUS_MEAN_WORDS = 50
_LARGE_CORPUS_TEXTS = 1000
_LARGE_CORPUS_MIN_COUNT = 5  # As in TextGCN
_BYTES_PER_EDGE = 20
_BYTES_PER_HIDDEN_VALUE = 4 * 14  # float32 copies: activations, gradients and Adam's moments


@dataclass(frozen=True)
class GraphOptions(NetworkOptions):
    hidden: int = option(200, "Size of the hidden layer", 1)
    window: int = option(20, "Co-occurrence window of the word graph, in words", 2, 1000)
    weighting: str = option("tfidf", "Weighting of document-word edges", choices=("tfidf", "tfiwf"))
    weight_exponent: float = option(1.0, "Exponent of the IDF or IWF", 1, 4)
    min_count: int = option(0, "Minimum word count; 0 means 5 for many long texts, otherwise 1")
    max_share: float = option(
        1.0, "Maximum document frequency of a word, as a fraction, for many long texts", 0.01, 1
    )
    max_words: int = option(50_000, "Maximum vocabulary size", 2)
    degree_regularization: float = option(
        10.0, "Multiple of the mean word degree added to each word's degree", 0, 1000
    )


def build_training_graph(
    data: TrainingData, options: GraphOptions
) -> tuple[NormalizedGraph, NetworkSpec]:
    """The graph of `data.texts`, and the spec of a network over it."""
    report_progress("Building the graph")
    corpus = tokenize(data.texts)
    min_count, is_stop_word = options.min_count or 1, None
    has_long_texts = len(corpus.ids) > _LARGE_CORPUS_MEAN_WORDS * len(corpus)
    if has_long_texts and len(corpus) >= _LARGE_CORPUS_TEXTS:
        min_count = options.min_count or _LARGE_CORPUS_MIN_COUNT
        counts = count_terms(corpus.ids, corpus.offsets, len(corpus.words))
        is_stop_word = np.bincount(counts.indices) > options.max_share * len(corpus)
    vocabulary = Vocabulary.from_corpus(corpus, min_count, options.max_words, is_stop_word)
    corpus = vocabulary.restrict(corpus)
    edge_count = compute_max_edge_count(corpus, options.window) + len(corpus.ids)
    hidden_value_count = (len(corpus) + len(vocabulary)) * options.hidden
    _check_memory(_BYTES_PER_EDGE * edge_count + _BYTES_PER_HIDDEN_VALUE * hidden_value_count)
    graph = build_normalized_graph(
        corpus,
        options.window,
        options.weighting,
        options.weight_exponent,
        options.degree_regularization,
    )
    spec = replace(
        data.create_spec(),
        vocabulary=vocabulary,
        word_weights=graph.word_weights,
        word_neighbors=graph.word_neighbors,
    )
    return graph, spec


def _check_memory(required_bytes: int) -> None:
    if sys.platform == "win32":  # It has no sysconf.
        return
    total_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if required_bytes > total_bytes:
        raise TextweaveError(
            f"This graph could need {required_bytes / 2**30:,.0f} GB of the machine's "
            f"{total_bytes / 2**30:.0f}. Lower the option max_words, window or hidden, or use the "
            "model weave."
        )
