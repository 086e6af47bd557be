"""Finds texts that are mostly contained in another text, such as a quoted or a signed message.

A shingle is three consecutive words. Each text is divided into equal segments, and the shingle with
the highest IDF in each is a probe. A text is contained in another if half of its probes occur
there. Each probe has one vote, so a short added or changed part cannot outweigh the rest, however
rare its words are. Probes that occur in many texts are boilerplate and have no vote, which also
keeps the work linear.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from textweave.linalg.jit import kernel
from textweave.linalg.ragged import compute_offsets, take_segments
from textweave.text.corpus import Corpus
from textweave.text.keys import GOLDEN_RATIO_MULTIPLIER, KeyIndex

# A shingle is boilerplate if it is in more than a tenth of the distinct texts, within these bounds.
MAX_SHINGLE_TEXTS = 32
_MIN_SHINGLE_TEXTS = 5
_PROBE_COUNT = 16
_MIN_SHARED_FRACTION = 0.5
# For texts with equal first and last probes. A change between them alters two more shingles than
# one at an end does, which in a short text can be most of them.
_MIN_SHARED_FRACTION_WITH_EQUAL_ENDS = 0.25
_MIN_SHARED_IDF = 2.5  # Summed over the shared probes, as a multiple of log(text count)
_FILTER_BITS_PER_PROBE = 32


class Probes(NamedTuple):
    """Texts by probes. The `idf` is the sum over a shingle's words, or 0 for padding."""

    keys: np.ndarray
    idf: np.ndarray

    @staticmethod
    def concatenate(parts: Sequence[Probes]) -> Probes:
        return Probes(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> Probes:
        return Probes(keys=self.keys[rows], idf=self.idf[rows])


class Occurrences(NamedTuple):
    """The shingles of text `d` that pass a probe filter are `keys[offsets[d] : offsets[d + 1]]`."""

    keys: np.ndarray
    offsets: np.ndarray

    @staticmethod
    def concatenate(parts: Sequence[Occurrences]) -> Occurrences:
        return Occurrences(
            keys=np.concatenate([part.keys for part in parts]),
            offsets=compute_offsets(np.concatenate([np.diff(part.offsets) for part in parts])),
        )

    def take(self, rows: np.ndarray) -> Occurrences:
        return Occurrences(*take_segments(self.keys, self.offsets, rows))


def select_probes(corpus: Corpus, word_idf: np.ndarray) -> Probes:
    shape = len(corpus), _PROBE_COUNT
    probes = Probes(keys=np.zeros(shape, np.uint32), idf=np.zeros(shape, np.uint8))
    _select_probes(corpus.ids, corpus.offsets, corpus.words.keys, word_idf, *probes)
    return probes


def create_probe_filter(probes: Probes) -> np.ndarray:
    """A Bloom filter with one hash function, which is all that a worker needs of the probes."""
    bit_count = 1 << min(32, (_FILTER_BITS_PER_PROBE * probes.keys.size + 8).bit_length())
    probe_filter = np.zeros(bit_count // 8, np.uint8)
    _set_bits(probes.keys.ravel(), probe_filter)
    return probe_filter


def find_occurrences(corpus: Corpus, probe_filter: np.ndarray) -> Occurrences:
    keys, offsets = np.empty(len(corpus.ids), np.uint32), np.zeros(len(corpus) + 1, np.int64)
    _filter_shingles(corpus.ids, corpus.offsets, corpus.words.keys, probe_filter, keys, offsets)
    return Occurrences(keys=keys[: offsets[-1]].copy(), offsets=offsets)


def find_containing_rows(probes: Probes, occurrences: Occurrences) -> np.ndarray:
    """Pairs of a row and a row that contains it, as an array with two columns."""
    index = KeyIndex(min_capacity=len(occurrences.keys) // 2)
    shingle_ids = index.add(occurrences.keys.astype(np.uint64))
    probe_ids = index.find(probes.keys.ravel().astype(np.uint64)).reshape(probes.keys.shape)
    max_texts = min(MAX_SHINGLE_TEXTS, max(_MIN_SHINGLE_TEXTS, len(probe_ids) // 10))
    postings = _build_postings(shingle_ids, occurrences.offsets, len(index), max_texts)
    min_idf = _MIN_SHARED_IDF * np.log(1 + len(probe_ids))
    pairs: np.ndarray = _vote_for_containing_rows(
        probe_ids, probes.idf, *postings, max_texts, min_idf
    )
    return pairs


@kernel
def _hash_shingle(ids, word_keys, start):  # type: ignore[no-untyped-def]
    key = np.uint64(0)
    for offset in range(3):
        word_key = word_keys[np.uint32(ids[np.uint64(start + offset)])]
        key = (key ^ word_key) * GOLDEN_RATIO_MULTIPLIER
    return np.uint32(key >> np.uint64(32))


@kernel
def _select_probes(ids, offsets, word_keys, word_idf, keys, idf):  # type: ignore[no-untyped-def]
    for row in range(len(keys)):
        shingle_count = max(0, offsets[row + 1] - offsets[row] - 2)
        segment_count = min(shingle_count, _PROBE_COUNT)
        for segment in range(segment_count):
            start = offsets[row] + segment * shingle_count // segment_count
            end = offsets[row] + (segment + 1) * shingle_count // segment_count
            best_position, best_idf = start, np.float32(-1)
            for position in range(start, end):
                shingle_idf = np.float32(0)
                for offset in range(3):
                    shingle_idf += word_idf[np.uint32(ids[np.uint64(position + offset)])]
                best_position = position if shingle_idf > best_idf else best_position
                best_idf = max(best_idf, shingle_idf)
            probe = segment if segment < segment_count - 1 else -1  # Padding precedes the last one.
            keys[row, probe] = _hash_shingle(ids, word_keys, best_position)
            idf[row, probe] = max(1, int(best_idf + 0.5))


@kernel
def _set_bits(keys, bits):  # type: ignore[no-untyped-def]
    for key in keys:
        bits[(key >> 3) & (len(bits) - 1)] |= 1 << (key & 7)


@kernel
def _filter_shingles(ids, offsets, word_keys, bits, keys, key_offsets):  # type: ignore[no-untyped-def]
    count = 0
    for row in range(len(offsets) - 1):
        for position in range(offsets[row], offsets[row + 1] - 2):
            key = _hash_shingle(ids, word_keys, position)
            keys[np.uint64(count)] = key
            count += bits[np.uint64((key >> 3) & (len(bits) - 1))] >> (key & 7) & 1
        key_offsets[row + 1] = count


@kernel
def _build_postings(shingle_ids, offsets, shingle_count, max_texts):  # type: ignore[no-untyped-def]
    # A linked list of the distinct rows of each shingle, which stops growing at boilerplate.
    heads, row_counts = np.full(shingle_count, -1, np.int32), np.zeros(shingle_count, np.uint8)
    rows, links = np.empty(len(shingle_ids), np.int32), np.empty(len(shingle_ids), np.int32)
    for row in range(len(offsets) - 1):
        for entry in range(offsets[row], offsets[row + 1]):
            shingle = shingle_ids[entry]
            if heads[shingle] < offsets[row] and row_counts[shingle] <= max_texts:
                rows[entry], links[entry], heads[shingle] = row, heads[shingle], entry
                row_counts[shingle] += 1
    return heads, row_counts, rows, links


@kernel
def _vote_for_containing_rows(probe_ids, idf, heads, row_counts, rows, links, max_texts, min_idf):  # type: ignore[no-untyped-def]
    votes, shared_idf = np.zeros(len(idf), np.uint8), np.zeros(len(idf), np.uint16)
    candidates = np.empty(_PROBE_COUNT * max_texts + 1, np.int32)
    pairs: list[int | np.int64] = []
    for row in range(len(idf)):
        probe_count = shared_count = candidate_count = 0
        for probe in range(_PROBE_COUNT):
            if idf[row, probe] and row_counts[probe_ids[row, probe]] <= max_texts:
                probe_count += 1
                shared_count += row_counts[probe_ids[row, probe]] > 1
        if shared_count < _MIN_SHARED_FRACTION_WITH_EQUAL_ENDS * probe_count:
            continue
        for probe in range(_PROBE_COUNT):
            if idf[row, probe] and row_counts[probe_ids[row, probe]] <= max_texts:
                entry = heads[probe_ids[row, probe]]
                while entry >= 0:
                    other_row, entry = rows[entry], links[entry]
                    candidates[candidate_count] = other_row
                    candidate_count += votes[other_row] == 0
                    votes[other_row] += 1
                    shared_idf[other_row] += idf[row, probe]
        for other_row in candidates[:candidate_count]:
            if other_row != row and shared_idf[other_row] >= min_idf:
                has_equal_ends = (
                    probe_ids[row, 0] == probe_ids[other_row, 0]
                    and probe_ids[row, -1] == probe_ids[other_row, -1]
                )
                min_fraction = (
                    _MIN_SHARED_FRACTION_WITH_EQUAL_ENDS if has_equal_ends else _MIN_SHARED_FRACTION
                )
                if votes[other_row] >= min_fraction * probe_count:
                    pairs.extend((row, np.int64(other_row)))
            votes[other_row] = shared_idf[other_row] = 0
    return np.array(pairs).reshape(-1, 2)
