"""Maps any word, seen in training or not, to the concepts and gloss words of its WordNet senses.

Ids in this module's tables start at 1, and 0 is padding. Row 0 of a table of senses is all padding.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np

from textweave.linalg.ragged import compute_offsets
from textweave.runtime.schema import Stored
from textweave.text.corpus import Corpus
from textweave.text.keys import KeyIndex
from textweave.text.vocabulary import Vocabulary

_MAX_CONCEPTS_PER_SENSE = 12
_MAX_GLOSS_WORDS_PER_SENSE = 6
_MIN_WORDS_PER_CONCEPT = 2  # A concept of one known word would only duplicate its vector.
_MAX_CONCEPT_COVERAGE = 0.15  # Of the known words; excludes roots such as "entity"


class SenseInventory(NamedTuple):
    """All of WordNet, independent of any vocabulary."""

    keys: np.ndarray
    sense_ids: np.ndarray  # (keys, senses of a word), most frequent first
    concept_ids: np.ndarray  # A row for each sense. Column 0 is its lexicographer class.
    glosses: Corpus  # A text for each sense: its synonyms, then its definition


@dataclass(frozen=True)
class Senses:
    """The part of a `SenseInventory` that relates to one vocabulary. It contains no spelling."""

    keys: Annotated[np.ndarray, Stored("keys")]
    sense_ids: Annotated[np.ndarray, Stored("sense_ids")]
    concept_ids: Annotated[np.ndarray, Stored("concept_ids")]
    gloss_word_ids: Annotated[np.ndarray, Stored("gloss_word_ids")]

    @staticmethod
    def from_inventory(inventory: SenseInventory, vocabulary: Vocabulary) -> Senses:
        """Keep the concepts that several known words share, and the known gloss words."""
        known_senses = inventory.sense_ids[vocabulary.index.find(inventory.keys) >= 0]
        _, known_concepts = list_word_concepts(known_senses, inventory.concept_ids)
        word_counts = np.bincount(known_concepts, minlength=inventory.concept_ids.max() + 1)
        is_kept = word_counts <= _MAX_CONCEPT_COVERAGE * len(known_senses)
        is_kept[inventory.concept_ids[:, 0]] = True
        is_kept &= word_counts >= _MIN_WORDS_PER_CONCEPT
        concept_ids = (is_kept.cumsum() * is_kept)[inventory.concept_ids]
        concept_offsets = compute_offsets(np.count_nonzero(concept_ids, axis=1))
        glosses = vocabulary.restrict(inventory.glosses)
        return Senses(
            keys=inventory.keys,
            sense_ids=inventory.sense_ids,
            concept_ids=pad_ids(
                concept_ids[concept_ids > 0], concept_offsets, _MAX_CONCEPTS_PER_SENSE
            ),
            gloss_word_ids=pad_ids(glosses.ids + 1, glosses.offsets, _MAX_GLOSS_WORDS_PER_SENSE),
        )

    @property
    def concept_count(self) -> int:
        return int(self.concept_ids.max())

    def find_sense_ids(self, keys: np.ndarray) -> np.ndarray:
        """Return a row of sense ids for each key; all 0 for a key that is not in WordNet."""
        rows = self._index.find(keys)
        return self.sense_ids[rows] * (rows >= 0)[:, None]

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(self.keys)


def list_word_concepts(sense_ids: np.ndarray, concept_ids: np.ndarray) -> tuple[np.ndarray, ...]:
    """The distinct pairs of a row of `sense_ids` and a concept of its senses, as two arrays."""
    concepts = np.sort(np.hstack(tuple(concept_ids[sense_ids.T])), axis=1).astype(np.int64)
    rows, columns = np.nonzero(np.diff(concepts, axis=1, prepend=0))
    return rows, concepts[rows, columns]


def pad_ids(ids: np.ndarray, offsets: np.ndarray, width: int) -> np.ndarray:
    """The first `width` ids of each segment as a row, in the smallest unsigned type."""
    positions = offsets[:-1, None] + np.arange(width)
    is_present = positions < offsets[1:, None]
    table = np.zeros(positions.shape, np.min_scalar_type(ids.max(initial=0)))
    table[is_present] = ids[positions[is_present]]
    return table
