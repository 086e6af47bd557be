"""The options, vocabulary and initial word vectors of the models that train their own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from textweave.graph.embeddings import compute_spectral_embeddings
from textweave.graph.word_word import compute_ppmi, count_windows
from textweave.io.readers.word_vectors import read_word_vectors
from textweave.linalg.norms import normalize_l2
from textweave.models.base import TrainingConfig
from textweave.models.neural.model import NetworkModel, NetworkOptions, TrainingData
from textweave.models.options import option, override_default
from textweave.nn.spec import NetworkSpec
from textweave.text.corpus import Corpus
from textweave.text.ngrams import hash_neighbor_pairs
from textweave.text.tokenizer import tokenize
from textweave.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from textweave.nn.network import WordVectorNetwork
    from textweave.nn.training.module import TrainingModule

_WINDOW_SIZE = 20  # Words, as in the corpus graph
_NOISE_NORM = 0.1  # Separates words with equal or zero vectors
_MAX_PAIRS = 300_000


@dataclass(frozen=True)
class WordOptions(NetworkOptions):
    epochs: int = override_default(NetworkOptions, "epochs", 30)
    patience: int = override_default(NetworkOptions, "patience", 3)
    learning_rate: float = override_default(NetworkOptions, "learning_rate", 0.002)
    batch_size: int = option(64, "Texts in a mini-batch", 1)
    max_length: int = option(400, "Maximum number of known words read from a text", 1)
    max_words: int = option(30_000, "Maximum vocabulary size", 2)
    vector_size: int = option(128, "Size of word vectors, initialized from the word graph", 2)
    vectors: str = option("", "A word2vec or GloVe text file of initial word vectors")
    # Adam's step size ignores a vector's norm, so it would soon overwrite short initial vectors.
    initial_vector_norm: ClassVar[float] = 8.0


def build_vocabulary(data: TrainingData, max_words: int) -> tuple[Vocabulary, Corpus]:
    """The vocabulary of `data.texts`, and those texts encoded with it."""
    corpus = tokenize(data.texts)
    vocabulary = Vocabulary.from_corpus(corpus, 1, max_words)
    return vocabulary, vocabulary.restrict(corpus)


def initialize_word_vectors(
    data: TrainingData, options: WordOptions, seed: int
) -> tuple[NetworkSpec, Corpus, np.ndarray]:
    """A spec with the vocabulary, the encoded `data.texts`, and each word's initial vector."""
    vocabulary, corpus = build_vocabulary(data, options.max_words)
    if options.vectors:
        vectors = read_word_vectors(Path(options.vectors).expanduser(), vocabulary.words.strings)
    else:
        counts = count_windows(corpus.ids, corpus.offsets, len(vocabulary), _WINDOW_SIZE)
        vectors = compute_spectral_embeddings(compute_ppmi(counts), options.vector_size, seed)
    noise = np.random.default_rng(seed).standard_normal(vectors.shape, np.float32)
    vectors = normalize_l2(vectors) + _NOISE_NORM * normalize_l2(noise)
    spec = replace(data.create_spec(), vocabulary=vocabulary, embedding_size=vectors.shape[1])
    return spec, corpus, options.initial_vector_norm * vectors


def find_repeated_pairs(corpus: Corpus, offsets: list[int]) -> np.ndarray:
    """The keys of the word pairs at the given relative positions that occur more than once."""
    keys, counts = np.unique(
        hash_neighbor_pairs(corpus.ids, corpus.offsets, offsets), return_counts=True
    )
    order = np.argsort(-counts, kind="stable")[:_MAX_PAIRS]
    return keys[order[(counts[order] > 1) & (keys[order] > 0)]]


def create_word_vector_model[OptionsT: WordOptions](
    *,
    summary: str,
    options_type: type[OptionsT],
    build_network: Callable[[NetworkSpec, OptionsT], WordVectorNetwork],
    extend_spec: Callable[[NetworkSpec, Corpus, OptionsT], NetworkSpec] | None = None,
) -> NetworkModel[OptionsT]:
    """A model that trains on mini-batches. `extend_spec` adds what else the network needs."""

    def create_training(data: TrainingData, config: TrainingConfig[OptionsT]) -> TrainingModule:
        from textweave.nn.training.module import MinibatchTraining

        options = config.options
        spec, corpus, vectors = initialize_word_vectors(data, options, config.seed)
        network = build_network(
            extend_spec(spec, corpus, options) if extend_spec else spec, options
        )
        network.load_word_vectors(vectors)
        return MinibatchTraining(
            network, data.train.texts, data.create_target_tensors(), batch_size=options.batch_size
        )

    return NetworkModel(
        summary=summary,
        options_type=options_type,
        build_network=build_network,
        create_training=create_training,
    )
