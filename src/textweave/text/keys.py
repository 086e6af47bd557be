"""Indexes and counts the 64-bit hash keys of words, word pairs and character n-grams."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from textweave.linalg.jit import kernel
from textweave.text.corpus import Words

GOLDEN_RATIO_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing; saved keys use it.
_MAX_COUNT = 2**24 - 1  # A count fills the upper 24 bits of a sort key.
_MERGE_CAPACITY_FACTOR = 4  # Keys kept while merging, as a multiple of the final number


@kernel
def _probe_slots(queries, start, slots, keys, size, insert, ids):  # type: ignore[no-untyped-def]
    mask = np.uint64(len(slots) - 1)
    for position in range(np.uint64(start), np.uint64(len(queries))):
        key = queries[position]
        slot = ((key ^ (key >> np.uint64(29))) * GOLDEN_RATIO_MULTIPLIER >> np.uint64(32)) & mask
        while slots[slot] >= 0 and keys[np.uint32(slots[slot])] != key:
            slot = (slot + np.uint64(1)) & mask
        if insert and slots[slot] < 0:
            if size == len(keys):
                return np.int64(position), size
            slots[slot] = size
            keys[size] = key
            size += 1
        ids[position] = slots[slot]
    return len(queries), size


class KeyIndex:
    """An open-addressing hash table that assigns ids to keys in order of first appearance."""

    _size: int

    def __init__(self, keys: np.ndarray | None = None, min_capacity: int = 0) -> None:
        self._rehash(np.empty(0, np.uint64) if keys is None else keys, min_capacity)

    def __len__(self) -> int:
        return self._size

    @property
    def keys(self) -> np.ndarray:
        return self._keys[: self._size]

    def add(self, keys: np.ndarray) -> np.ndarray:
        """Return each key's id, assigning new ids to new keys."""
        ids, position = np.empty(len(keys), np.int32), 0
        while True:
            position, self._size = _probe_slots(
                keys, position, self._slots, self._keys, self._size, True, ids
            )
            if position == len(keys):
                return ids
            self._rehash(self.keys, 4 * len(self))

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Return each key's id, or -1 for an unknown key."""
        ids = np.empty(len(keys), np.int32)
        _probe_slots(keys, 0, self._slots, self._keys, self._size, False, ids)
        return ids

    def _rehash(self, keys: np.ndarray, min_capacity: int) -> None:
        capacity = 1 << max(8, (max(min_capacity, len(keys)) - 1).bit_length())
        self._slots = np.full(4 * capacity, -1, np.int32)
        self._keys = np.empty(capacity, np.uint64)
        self._size = 0
        if len(keys):
            self.add(keys)


class KeyCounts(NamedTuple):
    """A count for each key, and its spelling if the keys are words."""

    keys: np.ndarray
    counts: np.ndarray
    words: Words | None = None

    @staticmethod
    def merge(parts: Sequence[KeyCounts]) -> KeyCounts:
        index = KeyIndex()
        ids = index.add(np.concatenate([part.keys for part in parts]))
        counts = np.bincount(ids, np.concatenate([part.counts for part in parts]), len(index))
        word_lists = [part.words for part in parts if part.words is not None]
        first_indices = np.flatnonzero(np.diff(np.maximum.accumulate(ids), prepend=-1))
        words = Words.concatenate(word_lists).take(first_indices) if word_lists else None
        return KeyCounts(keys=index.keys.copy(), counts=counts.astype(np.int64), words=words)

    def select_most_frequent(self, limit: int) -> KeyCounts:
        """Equal counts are ordered by key, so the order is independent of row order."""
        ranks = (_MAX_COUNT - np.minimum(self.counts, _MAX_COUNT)).astype(np.uint64)
        order = np.argsort(
            ranks << np.uint64(40) | self.keys * GOLDEN_RATIO_MULTIPLIER >> np.uint64(24)
        )[:limit]
        words = None if self.words is None else self.words.take(order)
        return KeyCounts(keys=self.keys[order], counts=self.counts[order], words=words)


def merge_most_frequent(shard_counts: Iterable[KeyCounts], limit: int) -> KeyCounts:
    """Return the `limit` most frequent keys. Pruning during the merge bounds the memory."""
    pending: list[KeyCounts] = []
    for key_counts in shard_counts:
        pending.append(key_counts)
        if sum(len(part.keys) for part in pending[1:]) > _MERGE_CAPACITY_FACTOR * limit:
            pending = [
                KeyCounts.merge(pending).select_most_frequent(_MERGE_CAPACITY_FACTOR * limit)
            ]
    merged = KeyCounts.merge(pending) if len(pending) > 1 else pending[0]
    return merged.select_most_frequent(limit)
