"""The vocabulary of a network."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from textweave.runtime.schema import Stored
from textweave.text.corpus import Corpus, Words
from textweave.text.keys import KeyIndex
from textweave.text.tokenizer import TOKENIZER_VERSION, tokenize


@dataclass(frozen=True)
class Vocabulary:
    words: Annotated[Words, Stored("words")]
    tokenizer_version: Annotated[int, Stored("tokenizer_version")] = TOKENIZER_VERSION

    @staticmethod
    def from_corpus(
        corpus: Corpus, min_count: int, max_size: int, excluded_ids: np.ndarray | None = None
    ) -> Vocabulary:
        """Keep words that occur `min_count` times, or the most frequent if none does.

        They are ordered by key, which distributes frequent words evenly over threads.
        """
        counts = np.bincount(corpus.ids, minlength=len(corpus.words))
        if excluded_ids is not None:
            counts[excluded_ids] = 0
        order = np.argsort(-counts, kind="stable")[:max_size]
        kept_ids = order[counts[order] >= min(min_count, int(counts.max()))]
        return Vocabulary(
            words=corpus.words.take(kept_ids[np.argsort(corpus.words.keys[kept_ids])])
        )

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def index(self) -> KeyIndex:
        return KeyIndex(self.words.keys)

    def restrict(self, corpus: Corpus) -> Corpus:
        """The corpus over these words; others are dropped."""
        return corpus.renumber(self.index.find(corpus.words.keys), self.words)

    def encode(self, texts: list[str]) -> Corpus:
        return self.restrict(self.tokenize(texts))

    def tokenize(self, texts: list[str]) -> Corpus:
        return tokenize(texts, version=self.tokenizer_version)

    def hide_rare_words(self, public_word_keys: np.ndarray) -> Vocabulary:
        words = self.words.keep_spellings(np.isin(self.words.keys, public_word_keys))
        return Vocabulary(words=words, tokenizer_version=self.tokenizer_version)
