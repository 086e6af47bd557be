"""Maps any word, seen in training or not, to its synonyms in a model's vocabulary."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from textweave.runtime.schema import Stored
from textweave.text.corpus import Words
from textweave.text.keys import KeyIndex
from textweave.text.tokenizer import tokenize

MAX_SYNONYMS_PER_WORD = 2  # The width of `Synonyms.ids`, and so part of the saved format

Thesaurus = dict[str, list[str]]


def hash_headwords(headwords: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys of the headwords that are a single token, and their indices."""
    corpus = tokenize(headwords)
    rows = np.flatnonzero(np.diff(corpus.offsets) == 1)
    row_keys = corpus.words.keys[corpus.ids[corpus.offsets[rows]]]
    keys, first_indices = np.unique(row_keys, return_index=True)
    return keys, rows[first_indices]


@dataclass(frozen=True)
class Synonyms:
    """Row `i` of `ids` lists the synonyms of the word with `keys[i]`, padded with -1."""

    keys: Annotated[np.ndarray, Stored("keys")]
    ids: Annotated[np.ndarray, Stored("ids")]

    @staticmethod
    def from_thesaurus(thesaurus: Thesaurus, vocabulary: Words) -> Synonyms:
        """Keep the headwords that are a single token and have a synonym in `vocabulary`."""
        word_ids = {word: index for index, word in enumerate(vocabulary.strings)}
        ids_by_headword = {
            headword: (known_ids + [-1] * MAX_SYNONYMS_PER_WORD)[:MAX_SYNONYMS_PER_WORD]
            for headword, synonyms in thesaurus.items()
            if (known_ids := [word_ids[word] for word in synonyms if word in word_ids])
        }
        ids = np.array(list(ids_by_headword.values()), np.int32).reshape(-1, MAX_SYNONYMS_PER_WORD)
        keys, rows = hash_headwords(list(ids_by_headword))
        return Synonyms(keys=keys, ids=ids[rows])

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Return a row of synonym ids for each key; all -1 for an unknown key."""
        index, padded_ids = self._lookup
        return padded_ids[index.find(keys)]

    @cached_property
    def _lookup(self) -> tuple[KeyIndex, np.ndarray]:
        padding = np.full((1, MAX_SYNONYMS_PER_WORD), -1, np.int32)
        return KeyIndex(self.keys), np.vstack([self.ids, padding])
