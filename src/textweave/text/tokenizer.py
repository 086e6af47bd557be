"""The tokenizer: NFKC, case folding, and ICU's word boundaries.

Texts are split at whitespace, and ICU segments each distinct chunk once. A chunk of ASCII
letters and digits, or of one ASCII symbol, is always one word, so it skips ICU.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from icu4py.breakers import WordBreaker

from textweave.linalg.jit import kernel
from textweave.linalg.ragged import compute_offsets, gather_segments
from textweave.runtime.errors import create_unknown_value_error
from textweave.text.corpus import Corpus, Words
from textweave.text.keys import KeyIndex

# Saved models hold keys made with these FNV-1a constants.
FNV_OFFSET_BASIS = np.uint64(0xCBF29CE484222325)
FNV_PRIME = np.uint64(0x100000001B3)
# A saved model records the version that made its keys. Version 1 applies plain NFKC.
TOKENIZER_VERSION = 2

_SPACE = ord(" ")
_LINE_FEED = ord("\n")
_PLAIN = 0  # A chunk that is already one word
_ASCII = 1  # A chunk that needs segmentation
_NON_ASCII = 2  # A chunk that needs normalization and segmentation
_BYTE_CATEGORIES = np.array(
    [_PLAIN if bytes([b]).isalnum() else _ASCII if b < 127 else _NON_ASCII for b in range(256)],
    np.uint8,
)
_LOWER_CASE = np.array(list(bytes(range(256)).lower()), np.uint8)
_INVISIBLE_CHARACTER = re.compile("[\xad\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_NON_ASCII_SEPARATOR = re.compile("[\x7f-\x9f\u1680\u200b\u2028\u2029]")
# NFKC splits these Thai and Lao letters, but ICU's dictionaries hold them whole. Some keyboards
# put the tone mark between the two halves of the vowel AM.
_SPLIT_AM = re.compile("[\u0e4d\u0ecd]([\u0e48-\u0e4b\u0ec8-\u0ecb]?)([\u0e32\u0eb2])")
_SPLIT_LAO_LIGATURES = {"\u0eab\u0e99": "\u0edc", "\u0eab\u0ea1": "\u0edd"}
_EMOJI_MODIFIER = re.compile("[\ufe0e\ufe0f\U0001f3fb-\U0001f3ff]")
_BREAKERS: dict[str, Callable[[str], Iterable[str]]] = {
    "unicode": lambda text: WordBreaker(text, ""),
    "whitespace": lambda text: [text],
}


def tokenize(
    texts: Sequence[str], tokenizer: str = "unicode", version: int = TOKENIZER_VERSION
) -> Corpus:
    if tokenizer not in _BREAKERS:
        raise create_unknown_value_error("tokenizer", tokenizer, _BREAKERS)
    joined = "\n".join([*texts, ""])
    byte_counts = np.fromiter(map(len, texts), np.int64, len(texts)) + 1
    if not joined.isascii():
        for row in (~np.fromiter(map(str.isascii, texts), bool, len(texts))).nonzero()[0].tolist():
            byte_counts[row] = len(texts[row].encode(errors="replace")) + 1
    chunks, categories = _split_chunks(
        joined.encode(errors="replace"), compute_offsets(byte_counts)
    )
    if not categories.any():
        return chunks
    order = categories.argsort(kind="stable")
    sorted_chunks = chunks.words.take(order)
    bounds = sorted_chunks.offsets[categories[order].searchsorted((_ASCII, _NON_ASCII))].tolist()
    utf8, breaker = sorted_chunks.utf8.tobytes(), _BREAKERS[tokenizer]
    unsegmented = (
        utf8[bounds[0] : bounds[1]].decode(),
        _NON_ASCII_SEPARATOR.sub(" ", normalize_text(utf8[bounds[1] :].decode(), version)),
    )
    lines = (
        utf8[: bounds[0]]
        + "".join(" ".join(breaker(part)) for part in unsegmented if part).encode()
    )
    line_ends = (np.frombuffer(b"\n" + lines, np.uint8) == _LINE_FEED).nonzero()[0]
    words, _ = _split_chunks(lines, line_ends)
    line_indices = np.empty(len(order), np.int64)
    line_indices[order] = np.arange(len(order))
    starts, ends = words.offsets[line_indices], words.offsets[line_indices + 1]
    ids, offsets = gather_segments(words.ids, starts, ends, chunks.ids)
    return Corpus(ids=ids, offsets=offsets[chunks.offsets], words=words.words)


def segment_text(text: str) -> list[tuple[str, str]]:
    """Split `text` losslessly into segments, each with its normalized word, or "" if none."""
    segments = list(WordBreaker(text.encode(errors="replace").decode(), ""))
    return [(segment, normalize_text(segment).strip()) for segment in segments]


def hash_word(word: str) -> np.uint64:
    """Return the key of a word that is already normalized."""
    key = int(FNV_OFFSET_BASIS)
    for byte in word.encode():
        key = (key ^ byte) * int(FNV_PRIME) % 2**64
    return np.uint64(key)


def normalize_text(text: str, version: int = TOKENIZER_VERSION) -> str:
    """The form in which spellings are compared."""
    if text.isascii():
        return text.lower()
    text = unicodedata.normalize("NFKC", _INVISIBLE_CHARACTER.sub("", text)).casefold()
    text = unicodedata.normalize("NFKC", text).replace("\u2019", "'")
    if version == 1:
        return text
    for letters, ligature in _SPLIT_LAO_LIGATURES.items():
        text = text.replace(letters, ligature)
    text = _SPLIT_AM.sub(lambda match: match[1] + chr(ord(match[2]) + 1), text)
    return _EMOJI_MODIFIER.sub("", text)


def _split_chunks(text: bytes, offsets: np.ndarray) -> tuple[Corpus, np.ndarray]:
    """Split at ASCII whitespace. Also return the category of each distinct chunk."""
    data = np.frombuffer(bytearray(text), np.uint8)
    max_chunk_count = len(data) // 2 + 1
    keys, starts = np.empty(max_chunk_count, np.uint64), np.empty(max_chunk_count, np.int64)
    chunk_offsets = np.zeros(len(offsets), np.int64)
    count = _hash_chunks(data, offsets, keys, starts, chunk_offsets)
    index = KeyIndex(min_capacity=count // 8)
    ids = index.add(keys[:count])
    ends, categories = np.empty(len(index), np.int64), np.empty(len(index), np.uint8)
    _classify_distinct_chunks(data, ids, starts, ends, categories)
    utf8, word_offsets = gather_segments(data, starts, ends, np.arange(len(index)))
    words = Words(keys=index.keys, utf8=utf8, offsets=word_offsets)
    return Corpus(ids=ids, offsets=chunk_offsets, words=words), categories


@kernel
def _hash_chunks(data, offsets, keys, starts, chunk_offsets):  # type: ignore[no-untyped-def]
    # Branchless: word ends are unpredictable, and a misprediction costs more than the stores.
    count, key, start = 0, FNV_OFFSET_BASIS, 0
    for row in range(len(offsets) - 1):
        for position in range(offsets[row], offsets[row + 1]):
            byte = _LOWER_CASE[data[np.uint64(position)]]
            keys[np.uint64(count)], starts[np.uint64(count)] = key, start
            is_space = byte <= _SPACE
            count += is_space & (position > start)
            key = FNV_OFFSET_BASIS if is_space else (key ^ np.uint64(byte)) * FNV_PRIME
            start = position + 1 if is_space else start
        chunk_offsets[row + 1] = count
    return count


@kernel
def _classify_distinct_chunks(data, ids, starts, ends, categories):  # type: ignore[no-untyped-def]
    distinct_count = 0
    for chunk in range(len(ids)):
        if ids[chunk] == distinct_count:
            end, category = starts[chunk], _PLAIN
            while data[end] > _SPACE:
                data[end] = _LOWER_CASE[data[end]]
                category = max(category, _BYTE_CATEGORIES[data[end]])
                end += 1
            data[end] = _LINE_FEED
            categories[distinct_count] = (
                _PLAIN if category == _ASCII and end == starts[chunk] + 1 else category
            )
            starts[distinct_count], ends[distinct_count] = starts[chunk], end + 1
            distinct_count += 1
