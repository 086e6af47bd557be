"""A corpus as flat word ids with offsets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from textweave.linalg.ragged import compute_offsets, gather_segments, take_segments
from textweave.runtime.schema import Stored


@dataclass(frozen=True)
class Words:
    """Distinct words: their keys, and their UTF-8 spellings, each terminated by a line feed."""

    keys: Annotated[np.ndarray, Stored("keys")]
    utf8: Annotated[np.ndarray, Stored("utf8")]
    offsets: Annotated[np.ndarray, Stored("offsets")]

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def strings(self) -> list[str]:
        return self.utf8.tobytes().decode(errors="replace").split("\n")[:-1]

    @staticmethod
    def concatenate(word_lists: Sequence[Words]) -> Words:
        return Words(
            keys=np.concatenate([words.keys for words in word_lists]),
            utf8=np.concatenate([words.utf8 for words in word_lists]),
            offsets=compute_offsets(
                np.concatenate([np.diff(words.offsets) for words in word_lists])
            ),
        )

    def take(self, ids: np.ndarray) -> Words:
        utf8, offsets = take_segments(self.utf8, self.offsets, ids)
        return Words(keys=self.keys[ids], utf8=utf8, offsets=offsets)

    def keep_spellings(self, mask: np.ndarray) -> Words:
        """The same keys, with an empty spelling for each word where `mask` is false."""
        starts = np.where(mask, self.offsets[:-1], self.offsets[1:] - 1)
        utf8, offsets = gather_segments(self.utf8, starts, self.offsets[1:], np.arange(len(self)))
        return Words(keys=self.keys, utf8=utf8, offsets=offsets)


@dataclass(frozen=True)
class Corpus:
    """Text `d` is `ids[offsets[d] : offsets[d + 1]]`, as indices into `words`."""

    ids: np.ndarray
    offsets: np.ndarray
    words: Words

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def to_tokens(self) -> list[list[str]]:
        tokens = [self.words.strings[word] for word in self.ids.tolist()]
        bounds = self.offsets.tolist()
        return [tokens[bounds[row] : bounds[row + 1]] for row in range(len(self))]

    def take(self, rows: np.ndarray) -> Corpus:
        ids, offsets = take_segments(self.ids, self.offsets, rows)
        return Corpus(ids=ids, offsets=offsets, words=self.words)

    def replace_texts(self, rows: np.ndarray, replacements: Corpus) -> Corpus:
        """The corpus with `replacements` at `rows`, without the words that no longer occur."""
        words, sources = Words.concatenate([self.words, replacements.words]), np.arange(len(self))
        sources[rows] = len(self) + np.arange(len(rows))
        ids, offsets = take_segments(
            np.concatenate([self.ids, replacements.ids + len(self.words)]),
            np.concatenate([self.offsets, replacements.offsets[1:] + len(self.ids)]),
            sources,
        )
        used_ids = np.flatnonzero(np.bincount(ids, minlength=len(words)))
        _, first_indices, inverse = np.unique(
            words.keys[used_ids], return_index=True, return_inverse=True
        )
        new_ids = np.zeros(len(words), np.int32)
        new_ids[used_ids] = inverse
        return Corpus(ids=new_ids[ids], offsets=offsets, words=words.take(used_ids[first_indices]))

    def renumber(self, new_ids: np.ndarray, words: Words) -> Corpus:
        """The same texts over `words`. A word whose new id is -1 is dropped."""
        ids = new_ids[self.ids]
        is_kept = ids >= 0
        return Corpus(ids=ids[is_kept], offsets=compute_offsets(is_kept)[self.offsets], words=words)
