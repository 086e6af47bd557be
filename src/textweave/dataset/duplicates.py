"""Groups of near-duplicate texts, in linear time: weighted MinHash with banding.

Two texts are near-duplicates if the Jaccard similarity of their word sets, weighted by squared IDF,
is about 2/3 or more. For texts of equal length that is a TF-IDF cosine of 0.8. Words that vary
between copies of one message (numbers, handles, words seen once) weigh less. Texts are also
near-duplicates if one is mostly contained in the other: see `containment`.
"""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from textweave.dataset.containment import (
    MAX_SHINGLE_TEXTS,
    Occurrences,
    Probes,
    create_probe_filter,
    find_containing_rows,
    find_occurrences,
    select_probes,
)
from textweave.dataset.inputs import normalize_unicode
from textweave.linalg.jit import kernel
from textweave.linalg.simd import LANE_COUNT, load, minimum, multiply_add, store, zeros
from textweave.text.corpus import Corpus
from textweave.text.counts import count_terms
from textweave.text.keys import GOLDEN_RATIO_MULTIPLIER, KeyCounts, KeyIndex, merge_most_frequent
from textweave.text.tokenizer import hash_word

_HASH_COUNT = 64  # One byte of each is kept
_MIN_EQUAL_HASHES = 42  # A Jaccard similarity of about 2/3
_MAX_COUNTED_WORDS = 1_000_000
_SINGLETON_WEIGHT = 0.25
_NUMBER_WEIGHT = 0.1
_POOL_BITS = 15  # The pool of random values fits a core's cache.
_AT_SIGN_KEY = hash_word("@")


class MinHashWeights(NamedTuple):
    """Squared IDF of each key, and a last entry for any other word."""

    keys: np.ndarray
    weights: np.ndarray


class Sketches(NamedTuple):
    """What `find_duplicates` needs of each text, apart from its `Occurrences`."""

    signatures: np.ndarray
    probes: Probes

    @staticmethod
    def concatenate(parts: Sequence[Sketches]) -> Sketches:
        return Sketches(
            signatures=np.concatenate([part.signatures for part in parts]),
            probes=Probes.concatenate([part.probes for part in parts]),
        )

    def take(self, rows: np.ndarray) -> Sketches:
        return Sketches(signatures=self.signatures[rows], probes=self.probes.take(rows))


def count_document_frequencies(corpus: Corpus) -> KeyCounts:
    """The document frequency of each word."""
    counts = count_terms(corpus.ids, corpus.offsets, len(corpus.words))
    return KeyCounts(corpus.words.keys, np.bincount(counts.indices, minlength=len(corpus.words)))


def compute_word_weights(shard_frequencies: Sequence[KeyCounts], row_count: int) -> MinHashWeights:
    frequencies = merge_most_frequent(shard_frequencies, _MAX_COUNTED_WORDS)
    row_counts = np.append(frequencies.counts, 1)
    weights = (1 + np.log((1 + row_count) / (1 + row_counts))) ** 2
    weights[row_counts == 1] *= _SINGLETON_WEIGHT
    return MinHashWeights(keys=frequencies.keys, weights=weights.astype(np.float32))


def compute_sketches(corpus: Corpus, word_weights: MinHashWeights) -> Sketches:
    weights = word_weights.weights[KeyIndex(word_weights.keys).find(corpus.words.keys)]
    return Sketches(
        signatures=_compute_signatures(corpus, weights),
        probes=select_probes(corpus, np.maximum(np.sqrt(weights) - 1, 0)),
    )


def _compute_signatures(corpus: Corpus, weights: np.ndarray) -> np.ndarray:
    """Texts by hashes. Two texts agree on a hash with probability equal to their similarity."""
    words, weights = corpus.words, weights.copy()
    is_digit = (words.utf8 >= ord("0")) & (words.utf8 <= ord("9"))
    weights[np.searchsorted(words.offsets, np.flatnonzero(is_digit), "right") - 1] *= _NUMBER_WEIGHT
    pool = np.random.default_rng(0).standard_exponential(2**_POOL_BITS + _HASH_COUNT, np.float32)
    minima = np.full((len(corpus), _HASH_COUNT), 1e30, np.float32)
    _compute_minima(corpus.ids, corpus.offsets, words.keys, 1 / weights, pool, minima)
    return (minima.view(np.uint32) * np.uint32(0x9E3779B1) >> np.uint32(24)).astype(np.uint8)


def find_duplicates(sketches: Sketches, occurrences: Occurrences) -> np.ndarray:
    """For each row, the first row of its group of near-duplicates.

    Containment is not transitive, so it merges at most `MAX_SHINGLE_TEXTS` groups of similar rows.
    """
    similar_ids = _find_similar_rows(sketches.signatures)
    parents = np.arange(len(similar_ids))
    distinct_rows = np.flatnonzero(similar_ids == parents)
    pairs = find_containing_rows(
        sketches.probes.take(distinct_rows), occurrences.take(distinct_rows)
    )
    _merge_pairs(distinct_rows[pairs], parents, np.ones_like(parents), MAX_SHINGLE_TEXTS)
    return _find_roots(parents)[similar_ids]


def _find_similar_rows(signatures: np.ndarray) -> np.ndarray:
    bands = signatures.view(np.uint32).T.astype(np.uint64, order="C")
    multipliers = np.random.default_rng(0).integers(0, 2**64, (len(bands), 1), np.uint64)
    parents, sizes = np.arange(len(signatures)), np.ones(len(signatures), np.int64)
    # The first band is the whole signature, so exact copies always meet in a bucket.
    for band in ((bands * multipliers).sum(axis=0), *bands):
        buckets = KeyIndex(min_capacity=len(band)).add(band)
        _merge_similar_rows(buckets, signatures, np.full((len(band), 2), -1), parents, sizes)
    return _find_roots(parents)


def find_text_duplicates(corpus: Corpus) -> np.ndarray:
    """`find_duplicates` for texts that this process holds."""
    word_weights = compute_word_weights([count_document_frequencies(corpus)], len(corpus))
    sketches = compute_sketches(corpus, word_weights)
    return find_duplicates(sketches, find_occurrences(corpus, create_probe_filter(sketches.probes)))


def merge_groups(group_keys: np.ndarray, duplicate_ids: np.ndarray) -> np.ndarray:
    """Ids under which rows with equal nonzero `group_keys` are together, and so are duplicates.

    A text that many groups share, such as "Thanks!", would chain them all into one. So duplicates
    join two such groups only up to a tenth of the rows.
    """
    has_group, max_size = group_keys != 0, len(group_keys) // 10
    if not has_group.any():
        return duplicate_ids
    keys = np.where(has_group, group_keys, duplicate_ids.astype(np.uint64))
    _, first_rows, inverse = np.unique(keys, return_index=True, return_inverse=True)
    parents = first_rows[inverse]
    pairs = np.column_stack([np.arange(len(keys)), duplicate_ids])
    _merge_pairs(pairs, parents, np.bincount(parents, minlength=len(keys)), max_size)
    return _find_roots(parents)


@kernel
def _compute_minima(ids, offsets, keys, inverse_weights, pool, minima):  # type: ignore[no-untyped-def]
    for row in range(len(minima)):
        previous_key = np.uint64(0)
        for position in range(offsets[row], offsets[row + 1]):
            key, scale = keys[ids[position]], inverse_weights[ids[position]]
            if previous_key == _AT_SIGN_KEY:
                scale /= np.float32(_NUMBER_WEIGHT)
            previous_key = key
            start = np.int64(key * GOLDEN_RATIO_MULTIPLIER >> np.uint64(64 - _POOL_BITS))
            for column in range(0, _HASH_COUNT, LANE_COUNT):
                values = multiply_add(zeros(), scale, load(pool, start + column))
                index = row * _HASH_COUNT + column
                store(minima, index, minimum(load(minima, index), values))


@kernel
def _find_root(parents, row):  # type: ignore[no-untyped-def]
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@kernel
def _find_roots(parents):  # type: ignore[no-untyped-def]
    for row in range(len(parents)):
        parents[row] = _find_root(parents, row)
    return parents


@kernel
def _merge_sets(left_row, right_row, parents, sizes, max_size):  # type: ignore[no-untyped-def]
    left, right = _find_root(parents, left_row), _find_root(parents, right_row)
    if left != right and sizes[left] + sizes[right] <= max_size:
        parents[max(left, right)] = min(left, right)
        sizes[min(left, right)] += sizes[max(left, right)]


@kernel
def _merge_pairs(pairs, parents, sizes, max_size):  # type: ignore[no-untyped-def]
    for index in range(len(pairs)):
        _merge_sets(pairs[index, 0], pairs[index, 1], parents, sizes, max_size)


@kernel
def _merge_similar_rows(buckets, signatures, candidates, parents, sizes):  # type: ignore[no-untyped-def]
    # Comparing with only the first and the latest row of a bucket keeps the work linear.
    for row in range(len(buckets)):
        bucket = buckets[row]
        if candidates[bucket, 0] < 0:
            candidates[bucket, 0] = row
        else:
            for slot in range(2):
                other_row, equal_count = candidates[bucket, slot], 0
                for column in range(signatures.shape[1]):
                    equal_count += signatures[row, column] == signatures[other_row, column]
                if equal_count >= _MIN_EQUAL_HASHES:
                    _merge_sets(row, other_row, parents, sizes, len(parents))
        candidates[bucket, 1] = row


def hash_texts(texts: Sequence[str]) -> np.ndarray:
    """Equal for texts that differ only in case, spacing or Unicode form, in every process."""
    return np.fromiter(map(_hash_text, texts), np.uint64, len(texts))


def _hash_text(text: str) -> int:
    data = normalize_unicode(text).encode(errors="replace").translate(None, b" \t\r\n")
    return zlib.crc32(data) << 32 | zlib.adler32(data)
