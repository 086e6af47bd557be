"""Groups sequences of different lengths into batches, and lays a batch out as arrays."""

from collections.abc import Sequence, Sized

import numpy as np

from textweave.linalg.ragged import compute_offsets
from textweave.text.corpus import Corpus

_BATCHES_PER_BUCKET = 50  # Rows are sorted by length within a random bucket of this size.
_MIN_PADDED_LENGTH = 8  # Tokens; bounds the row count of a batch of very short texts


def get_lengths(sequences: Sequence[Sized]) -> np.ndarray:
    return np.fromiter(map(len, sequences), int, len(sequences))


def split_corpus(corpus: Corpus, max_length: int | None = None) -> list[np.ndarray]:
    """The first `max_length` word ids of each text."""
    return [ids[:max_length] for ids in np.split(corpus.ids, corpus.offsets[1:-1])]


def flatten_sequences(sequences: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The concatenated values, and the offsets of the sequences in them."""
    return np.concatenate(sequences), compute_offsets(get_lengths(sequences))


def pad(sequences: Sequence[np.ndarray], min_length: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The sequences as rows, padded with zeros on the right, and the mask of real positions."""
    values, lengths = np.concatenate(sequences), get_lengths(sequences)
    mask = np.arange(max(min_length, lengths.max())) < lengths[:, None]
    padded = np.zeros(mask.shape + values.shape[1:], np.int64)
    padded[mask] = values
    return padded, mask


def create_token_batches(lengths: np.ndarray, max_tokens: int) -> list[np.ndarray]:
    """Row indices by decreasing length, in batches of at most `max_tokens` after padding."""
    order = np.argsort(-lengths, kind="stable")
    batches, start = [], 0
    while start < len(order):
        batch_size = max(1, max_tokens // max(_MIN_PADDED_LENGTH, lengths[order[start]]))
        batches.append(order[start : start + batch_size])
        start += batch_size
    return batches


def create_shuffled_batches(
    lengths: np.ndarray, batch_size: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Random batches of similar length. Length can predict the class, so it is perturbed first."""
    noisy_lengths = lengths * rng.uniform(0.8, 1.25, len(lengths))
    order, batches = rng.permutation(len(lengths)), []
    for bucket in np.array_split(order, -(-len(order) // (batch_size * _BATCHES_PER_BUCKET))):
        sorted_rows = bucket[np.argsort(noisy_lengths[bucket])]
        batches += np.array_split(sorted_rows, -(-len(bucket) // batch_size))
    return [batches[index] for index in rng.permutation(len(batches))]
