"""Counts and TF-IDF weights of terms: words, word pairs or character n-grams, as 64-bit keys."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np

from textweave.graph.doc_word import compute_smooth_idf, compute_unit_tfidf
from textweave.linalg.csr import CsrMatrix
from textweave.runtime.schema import Stored, Validated
from textweave.serialization.checks import check_array, check_keys
from textweave.text.counts import count_terms_sublinear
from textweave.text.keys import KeyCounts, KeyIndex

_MAX_INITIAL_INDEX_SIZE = 2**20  # Keys; the index grows on demand


class TermCounts(NamedTuple):
    """Sublinear term frequencies of one shard or batch, with its own column order."""

    matrix: CsrMatrix
    keys: np.ndarray  # The term of each column

    @classmethod
    def from_keys(cls, keys: np.ndarray, offsets: np.ndarray, lead: float = 0.0) -> TermCounts:
        """Row `i` contains the terms `keys[offsets[i] : offsets[i + 1]]`."""
        index = KeyIndex(min_capacity=min(len(keys) // 2, _MAX_INITIAL_INDEX_SIZE))
        ids = index.add(keys)
        return cls(matrix=count_terms_sublinear(ids, offsets, len(index), lead), keys=index.keys)

    def count_document_frequencies(self) -> KeyCounts:
        counts = np.bincount(self.matrix.indices, minlength=len(self.keys))
        return KeyCounts(keys=self.keys, counts=counts)


@dataclass(frozen=True)
class TermVocabulary(Validated):
    """Terms with their inverse document frequencies. `idf[-1]` applies to any other term."""

    keys: Annotated[np.ndarray, Stored("keys")]
    idf: Annotated[np.ndarray, Stored("idf")]

    @classmethod
    def from_frequencies(cls, frequencies: KeyCounts, row_count: int) -> TermVocabulary:
        idf = compute_smooth_idf(np.minimum(frequencies.counts, row_count), row_count)
        return cls(keys=frequencies.keys, idf=idf)

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def index(self) -> KeyIndex:
        return KeyIndex(self.keys)

    def compute_tfidf(self, counts: TermCounts) -> CsrMatrix:
        """Unit-length rows over this vocabulary. An unknown term has column index -1."""
        return compute_unit_tfidf(counts.matrix, self.index.find(counts.keys), self.idf)

    def validate(self) -> None:
        check_keys(self.keys)
        check_array(self.idf, np.float32, len(self.keys) + 1)
