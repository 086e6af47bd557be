"""What a network takes from its training data, apart from its weights. Needs no torch."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

import numpy as np

from textweave.graph.normalization import WordWeights
from textweave.linalg.csr import CsrMatrix
from textweave.nn.encoders.spec import EncoderSpec
from textweave.runtime.schema import Stored, Validated
from textweave.serialization.checks import (
    check_array,
    check_csr_matrix,
    check_indices,
    check_keys,
    check_senses,
    check_synonyms,
    check_words,
)
from textweave.text.keys import KeyIndex
from textweave.text.senses import Senses
from textweave.text.synonyms import Synonyms
from textweave.text.vocabulary import Vocabulary


@dataclass(frozen=True, kw_only=True)
class NetworkSpec(Validated):
    """`matrix` has a column for each word: the prototypes' term weights, or a word graph."""

    class_count: Annotated[int, Stored("class_count")]
    multilabel: Annotated[bool, Stored("multilabel")]
    vocabulary: Annotated[Vocabulary | None, Stored("vocabulary")] = None
    word_weights: Annotated[WordWeights | None, Stored("word_weights")] = None
    word_neighbors: Annotated[np.ndarray | None, Stored("word_neighbors")] = None
    matrix: Annotated[CsrMatrix | None, Stored("matrix")] = None
    synonyms: Annotated[Synonyms | None, Stored("synonyms")] = None
    senses: Annotated[Senses | None, Stored("senses")] = None
    encoder: Annotated[EncoderSpec | None, Stored("encoder")] = None
    pair_keys: Annotated[np.ndarray, Stored("pair_keys")] = field(
        default_factory=lambda: np.empty(0, np.uint64)
    )
    shows_neighbors: Annotated[bool, Stored("shows_neighbors")] = True
    embedding_size: Annotated[int, Stored("embedding_size")] = 0
    training_set_hash: Annotated[int, Stored("training_set_hash")] = 0

    @property
    def vocabulary_size(self) -> int:
        return len(self.vocabulary or ())

    @cached_property
    def pair_index(self) -> KeyIndex:
        return KeyIndex(self.pair_keys)

    def validate(self) -> None:
        check_keys(self.pair_keys)
        check_synonyms(self.synonyms, self.vocabulary_size)
        check_senses(self.senses, self.vocabulary_size)
        if self.vocabulary is not None:
            check_words(self.vocabulary.words)
        for weights in self.word_weights or ():
            check_array(weights, np.float32, self.vocabulary_size)
        if self.word_neighbors is not None:
            check_array(self.word_neighbors, np.int32, self.vocabulary_size, None)
            check_indices(self.word_neighbors, self.vocabulary_size, min_index=-1)
        if self.matrix:
            check_csr_matrix(self.matrix, None, self.vocabulary_size)
