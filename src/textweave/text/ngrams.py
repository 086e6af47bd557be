"""Hash keys for character n-grams and word pairs."""

import numpy as np

from textweave.linalg.jit import kernel
from textweave.text.corpus import Corpus, Words
from textweave.text.keys import GOLDEN_RATIO_MULTIPLIER
from textweave.text.tokenizer import FNV_OFFSET_BASIS, FNV_PRIME

_MAX_WORD_CHARACTERS = 32  # The rest of a longer word has no n-grams.
_MIN_CJK_LEAD_BYTE = 0xE3  # In UTF-8, kana, Han and Hangul start with a byte in this range.
_MAX_CJK_LEAD_BYTE = 0xED


def hash_character_ngrams(words: Words) -> tuple[np.ndarray, np.ndarray]:
    """Return keys and offsets of 4- and 5-grams with boundary markers; for CJK, 1- and 2-grams."""
    keys = np.empty(2 * len(words.utf8), np.uint64)
    offsets = np.zeros(len(words) + 1, np.int64)
    _hash_ngrams(
        words.utf8, words.offsets, np.empty(_MAX_WORD_CHARACTERS + 2, np.uint64), keys, offsets
    )
    return keys[: offsets[-1]], offsets


def hash_word_pairs(corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """Return keys and offsets of bigrams. A text's first word is paired with a start marker."""
    keys = np.empty(len(corpus.ids), np.uint64)
    _hash_pairs(corpus.ids, corpus.offsets, corpus.words.keys, keys)
    return keys, corpus.offsets


def list_window_offsets(radius: int) -> list[int]:
    return [shift for shift in range(-radius, radius + 1) if shift]


def hash_neighbor_pairs(ids: np.ndarray, offsets: np.ndarray, shifts: list[int]) -> np.ndarray:
    """Return the key of each token and its neighbor at each shift, or 0 outside the text."""
    lengths = np.diff(offsets)
    neighbors = np.arange(len(ids))[:, None] + np.array(shifts)
    in_text = (neighbors >= np.repeat(offsets[:-1], lengths)[:, None]) & (
        neighbors < np.repeat(offsets[1:], lengths)[:, None]
    )
    one_based_ids = ids.astype(np.uint64) + np.uint64(1)
    return (one_based_ids[:, None] << np.uint64(32) | one_based_ids[neighbors * in_text]) * in_text


@kernel
def _hash_pairs(ids, offsets, word_keys, keys):  # type: ignore[no-untyped-def]
    for row in range(len(offsets) - 1):
        previous_key = FNV_OFFSET_BASIS
        for position in range(offsets[row], offsets[row + 1]):
            key = word_keys[ids[position]]
            keys[position] = (
                previous_key ^ (previous_key >> np.uint64(32))
            ) * GOLDEN_RATIO_MULTIPLIER + key
            previous_key = key


@kernel
def _hash_ngrams(utf8, word_offsets, characters, keys, offsets):  # type: ignore[no-untyped-def]
    count = 0
    for word in range(len(word_offsets) - 1):
        is_cjk = _MIN_CJK_LEAD_BYTE <= utf8[word_offsets[word]] <= _MAX_CJK_LEAD_BYTE
        characters[0], length = 0, 1
        for position in range(word_offsets[word], word_offsets[word + 1]):
            byte = np.uint64(utf8[position])
            if 0x80 <= byte < 0xC0:  # A continuation byte
                characters[length - 1] = characters[length - 1] << np.uint64(8) | byte
            elif length == len(characters):
                break
            else:
                characters[length] = byte
                length += 1
        first, last, min_length = (1, length - 1, 1) if is_cjk else (0, length, 4)
        for start in range(first, last):
            key = FNV_OFFSET_BASIS
            for end in range(start, min(start + min_length + 1, last)):
                key = (key ^ characters[end]) * FNV_PRIME
                key ^= key >> np.uint64(32)
                if end - start + 1 >= min_length:
                    keys[count] = key
                    count += 1
        offsets[word + 1] = count
