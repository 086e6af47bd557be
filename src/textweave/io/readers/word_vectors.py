"""Word vectors from a word2vec or GloVe text file."""

from pathlib import Path

import numpy as np

from textweave.io.source import TextSource
from textweave.runtime.errors import TextweaveError
from textweave.text.tokenizer import normalize_text


def read_word_vectors(path: Path, words: list[str]) -> np.ndarray:
    """A matrix with one row for each of `words`, which is zero if the file lacks that word."""
    unmatched_indices = {word: index for index, word in enumerate(words)}
    vectors: dict[int, np.ndarray] = {}
    dimension = 0
    for line_number, line in enumerate(TextSource(path, "utf-8").lines(), 1):
        word, _, values = line.rstrip().partition(" ")
        value_count = values.count(" ") + 1
        if not dimension and value_count > 1:  # A word2vec header has only two fields.
            dimension = value_count
        if value_count != dimension:
            continue
        if (index := unmatched_indices.pop(normalize_text(word), None)) is not None:
            try:
                vectors[index] = np.array(values.split(" "), np.float32)
            except ValueError:
                raise TextweaveError(
                    f"Line {line_number} of {path} is not a word and its numbers."
                ) from None
    if not vectors:
        raise TextweaveError(
            f"{path} has a vector for none of the words. Give a word2vec or GloVe text file."
        )
    matrix = np.zeros((len(words), dimension), np.float32)
    matrix[list(vectors)] = list(vectors.values())
    return matrix
