from collections import Counter

import numpy as np

from textweave.text.keys import KeyCounts, KeyIndex
from textweave.text.tokenizer import tokenize


def test_key_index_assigns_ids_in_insertion_order():
    keys = np.random.default_rng(0).integers(0, 5000, 20_000).astype(np.uint64)
    index, ids_by_key = KeyIndex(), {}
    assert index.add(keys).tolist() == [
        ids_by_key.setdefault(k, len(ids_by_key)) for k in keys.tolist()
    ]
    assert index.find(np.array([9999, keys[0]], np.uint64)).tolist() == [-1, 0]


def test_merge_sums_shard_counts():
    parts = [tokenize([text]) for text in ("a b b c", "d c c", "a e")]
    merged = KeyCounts.merge([KeyCounts(p.words.keys, np.bincount(p.ids), p.words) for p in parts])
    assert dict(zip(merged.words.strings, merged.counts, strict=True)) == Counter("abbcdccae")
