"""The neural baselines. The equations are in `nn/networks/baselines.py`."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from textweave.graph.doc_word import compute_term_weights
from textweave.graph.normalization import normalize_symmetric
from textweave.graph.similar_words import link_similar_words
from textweave.models.base import TrainingConfig
from textweave.models.neural.model import NetworkModel, TrainingData
from textweave.models.neural.word_vectors import (
    WordOptions,
    create_word_vector_model,
    find_repeated_pairs,
    initialize_word_vectors,
)
from textweave.models.options import option, override_default
from textweave.models.registry import AnyModel
from textweave.nn.spec import NetworkSpec
from textweave.text.corpus import Corpus
from textweave.text.counts import count_terms

if TYPE_CHECKING:
    from textweave.nn.networks.baselines import (
        BiLstm,
        FastText,
        GraphCnn,
        Leam,
        TextCnn,
        Transformer,
    )
    from textweave.nn.training.module import MinibatchTraining


@dataclass(frozen=True)
class FastTextOptions(WordOptions):
    learning_rate: float = override_default(WordOptions, "learning_rate", 0.01)
    batch_size: int = override_default(WordOptions, "batch_size", 256)
    max_length: int = override_default(WordOptions, "max_length", 100_000)
    vector_size: int = override_default(WordOptions, "vector_size", 64)
    initial_vector_norm: ClassVar[float] = 1.0  # A linear model gains nothing from a larger norm.


def add_bigrams(spec: NetworkSpec, corpus: Corpus, options: FastTextOptions) -> NetworkSpec:
    return replace(spec, pair_keys=find_repeated_pairs(corpus, [-1]))


def build_fasttext(spec: NetworkSpec, options: FastTextOptions) -> FastText:
    from textweave.nn.networks.baselines import FastText

    return FastText(spec, max_length=options.max_length, dropout=options.dropout)


@dataclass(frozen=True)
class TextCnnOptions(WordOptions):
    filters: int = option(100, "Filters of each kernel size", 1)


def build_textcnn(spec: NetworkSpec, options: TextCnnOptions) -> TextCnn:
    from textweave.nn.networks.baselines import TextCnn

    return TextCnn(
        spec, max_length=options.max_length, dropout=options.dropout, filter_count=options.filters
    )


@dataclass(frozen=True)
class BiLstmOptions(WordOptions):
    learning_rate: float = override_default(WordOptions, "learning_rate", 0.004)
    hidden: int = option(96, "Hidden size of each direction", 1)


def build_bilstm(spec: NetworkSpec, options: BiLstmOptions) -> BiLstm:
    from textweave.nn.networks.baselines import BiLstm

    return BiLstm(
        spec, max_length=options.max_length, dropout=options.dropout, hidden_size=options.hidden
    )


@dataclass(frozen=True)
class TransformerOptions(WordOptions):
    learning_rate: float = override_default(WordOptions, "learning_rate", 0.001)
    max_length: int = override_default(WordOptions, "max_length", 200)
    hidden: int = option(96, "Hidden size of the layers", 4)
    layers: int = option(2, "Number of encoder layers", 1)
    initial_vector_norm: ClassVar[float] = 1.0  # A larger norm scores lower on validation rows.


def build_transformer(spec: NetworkSpec, options: TransformerOptions) -> Transformer:
    from textweave.nn.networks.baselines import Transformer

    return Transformer(
        spec,
        max_length=options.max_length,
        dropout=options.dropout,
        hidden_size=options.hidden,
        layer_count=options.layers,
    )


@dataclass(frozen=True)
class LeamOptions(WordOptions):
    learning_rate: float = override_default(WordOptions, "learning_rate", 0.008)
    reach: int = option(5, "Words on each side that the convolution covers", 0, 100)


def build_leam(spec: NetworkSpec, options: LeamOptions) -> Leam:
    from textweave.nn.networks.baselines import Leam

    return Leam(spec, max_length=options.max_length, dropout=options.dropout, radius=options.reach)


@dataclass(frozen=True)
class GraphCnnOptions(WordOptions):
    max_length: int = override_default(WordOptions, "max_length", 100_000)
    max_words: int = override_default(WordOptions, "max_words", 20_000)
    dropout: float = override_default(WordOptions, "dropout", 0.3)
    neighbours: int = option(16, "Nearest neighbors linked to each word", 1)
    order: int = option(3, "Number of Chebyshev polynomials", 2)
    filters: int = option(2, "Number of graph filters", 1)


def build_graph_cnn(spec: NetworkSpec, options: GraphCnnOptions) -> GraphCnn:
    from textweave.nn.networks.baselines import GraphCnn

    return GraphCnn(
        spec,
        max_length=options.max_length,
        dropout=options.dropout,
        order=options.order,
        filter_count=options.filters,
    )


def create_graph_cnn_training(
    data: TrainingData, config: TrainingConfig[GraphCnnOptions]
) -> MinibatchTraining:
    """The word vectors only define the nearest-neighbor graph."""
    from textweave.nn.networks.baselines import GraphCnnTraining

    options = config.options
    spec, corpus, vectors = initialize_word_vectors(data, options, config.seed)
    word_count = spec.vocabulary_size
    word_counts = np.bincount(corpus.ids, minlength=word_count)
    adjacency = normalize_symmetric(link_similar_words(vectors, word_counts, options.neighbours))
    rescaled_laplacian = adjacency._replace(data=-adjacency.data)  # L - I = -Â
    network = build_graph_cnn(replace(spec, matrix=rescaled_laplacian), options)
    counts = count_terms(corpus.ids, corpus.offsets, word_count)
    network.term_weights = network.to_tensor(compute_term_weights(counts, word_count, "tfidf"))
    return GraphCnnTraining(
        network,
        data.train.texts,
        data.create_target_tensors(),
        batch_size=options.batch_size,
        learning_rate=options.learning_rate,
        weight_decay=options.weight_decay,
    )


MODELS: dict[str, AnyModel] = {
    "fasttext": create_word_vector_model(
        summary="Baseline: the mean of word and pair vectors",
        options_type=FastTextOptions,
        build_network=build_fasttext,
        extend_spec=add_bigrams,
    ),
    "textcnn": create_word_vector_model(
        summary="Baseline: convolutions over word vectors",
        options_type=TextCnnOptions,
        build_network=build_textcnn,
    ),
    "bilstm": create_word_vector_model(
        summary="Baseline: a bidirectional LSTM",
        options_type=BiLstmOptions,
        build_network=build_bilstm,
    ),
    "transformer": create_word_vector_model(
        summary="Baseline: a small transformer from scratch",
        options_type=TransformerOptions,
        build_network=build_transformer,
    ),
    "leam": create_word_vector_model(
        summary="Baseline: label-embedding attention",
        options_type=LeamOptions,
        build_network=build_leam,
    ),
    "graph-cnn": NetworkModel(
        summary="Baseline: Chebyshev filters on a graph of words",
        options_type=GraphCnnOptions,
        build_network=build_graph_cnn,
        create_training=create_graph_cnn_training,
    ),
}
