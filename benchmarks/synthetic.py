"""Generates short texts whose vocabulary follows a Zipf distribution and grows with the corpus."""

from itertools import pairwise

import numpy as np

_BACKGROUND_ZIPF_EXPONENT = 1.25
_TOPIC_ZIPF_EXPONENT = 1.15
_TOPIC_TOKEN_PROBABILITY = 0.2
_TOPIC_VOCABULARY_SIZE = 2000  # words per class
_BATCH_SIZE = 50_000  # rows
_SYLLABLES = [consonant + vowel for consonant in "bcdfghjklmnprstvwz" for vowel in "aeiou"]


def format_word(word_id):
    """Write `word_id` with one syllable for each digit in base `len(_SYLLABLES)`."""
    syllables = []
    while word_id:
        word_id, digit = divmod(word_id, len(_SYLLABLES))
        syllables.append(_SYLLABLES[digit])
    return "".join(syllables)


def generate_documents(row_count, class_count=20, seed=0):
    """Return texts of 6 to 24 words, and their labels. The class topics do not depend on `seed`."""
    topics = np.random.default_rng(0).integers(50, 50_000, (class_count, _TOPIC_VOCABULARY_SIZE))
    generator = np.random.default_rng([1, seed])
    texts, labels = [], []
    for batch_start in range(0, row_count, _BATCH_SIZE):
        batch_labels = generator.integers(0, class_count, min(_BATCH_SIZE, row_count - batch_start))
        lengths = generator.integers(6, 25, len(batch_labels))
        token_labels = np.repeat(batch_labels, lengths)
        token_count = len(token_labels)
        topic_ranks = generator.zipf(_TOPIC_ZIPF_EXPONENT, token_count) % _TOPIC_VOCABULARY_SIZE
        word_ids = np.where(
            generator.random(token_count) < _TOPIC_TOKEN_PROBABILITY,
            topics[token_labels, topic_ranks],
            generator.zipf(_BACKGROUND_ZIPF_EXPONENT, token_count) % 10**9 + 1,
        )
        unique_ids, inverse_indices = np.unique(word_ids, return_inverse=True)
        vocabulary = np.array(list(map(format_word, unique_ids.tolist())), object)
        tokens = vocabulary[inverse_indices].tolist()
        offsets = [0, *lengths.cumsum().tolist()]
        texts += [" ".join(tokens[start:end]) for start, end in pairwise(offsets)]
        labels += batch_labels.tolist()
    return texts, labels
