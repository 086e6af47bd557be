"""Checks on loaded arrays. Kernels do not check bounds, so these must run first."""

import numpy as np

from textweave.linalg.csr import CsrMatrix
from textweave.runtime.errors import ModelFileError
from textweave.text.corpus import Words
from textweave.text.senses import Senses
from textweave.text.synonyms import MAX_SYNONYMS_PER_WORD, Synonyms


def ensure(condition: object, message: str) -> None:
    if not condition:
        raise ModelFileError(message)


def check_array(array: np.ndarray, dtype: type, *shape: int | None) -> None:
    """None in `shape` allows any size."""
    has_shape = array.ndim == len(shape) and all(
        size in (None, actual) for size, actual in zip(shape, array.shape, strict=True)
    )
    ensure(
        has_shape and array.dtype == dtype, f"an array is {array.dtype}{array.shape}, not {shape}"
    )
    ensure(array.dtype.kind != "f" or np.isfinite(array).all(), "an array is not finite")


def check_indices(array: np.ndarray, size: int, min_index: int = 0) -> None:
    ensure(
        not array.size or min_index <= array.min() <= array.max() < size, "an index is out of range"
    )


def check_keys(keys: np.ndarray) -> None:
    check_array(keys, np.uint64, None)
    ensure(np.diff(np.sort(keys)).all(), "a key is repeated")


def check_offsets(offsets: np.ndarray, segment_count: int | None, total: int) -> None:
    check_array(offsets, np.int64, None if segment_count is None else segment_count + 1)
    is_sorted = len(offsets) and (offsets[1:] >= offsets[:-1]).all()
    ensure(is_sorted and offsets[0] == 0 and offsets[-1] == total, "offsets are out of order")


def check_csr_matrix(matrix: CsrMatrix, row_count: int | None, column_count: int) -> None:
    check_array(matrix.indices, np.int32, None)
    check_array(matrix.data, np.float32, len(matrix.indices))
    check_offsets(matrix.indptr, row_count, len(matrix.indices))
    check_indices(matrix.indices, column_count)


def check_words(words: Words) -> None:
    check_keys(words.keys)
    check_array(words.utf8, np.uint8, None)
    check_offsets(words.offsets, len(words), len(words.utf8))
    line_ends = np.flatnonzero(words.utf8 == ord("\n")) + 1
    ensure(
        np.array_equal(line_ends, words.offsets[1:]),
        "the vocabulary offsets do not match its spellings",
    )


def check_synonyms(synonyms: Synonyms | None, vocabulary_size: int) -> None:
    if synonyms:
        check_keys(synonyms.keys)
        check_array(synonyms.ids, np.int32, len(synonyms.keys), MAX_SYNONYMS_PER_WORD)
        check_indices(synonyms.ids, vocabulary_size, min_index=-1)


def check_senses(senses: Senses | None, vocabulary_size: int) -> None:
    if senses:
        check_keys(senses.keys)
        sense_count = len(senses.concept_ids)
        for ids, row_count, id_limit in (
            (senses.sense_ids, len(senses.keys), sense_count),
            (senses.concept_ids, sense_count, senses.concept_ids.size),
            (senses.gloss_word_ids, sense_count, vocabulary_size + 1),
        ):
            ensure(ids.dtype.kind == "u" and ids.size, "sense ids are empty or not unsigned")
            check_array(ids, ids.dtype.type, row_count, None)
            check_indices(ids, id_limit)


def check_weights(weights: dict[str, np.ndarray]) -> None:
    ensure(all(np.isfinite(array).all() for array in weights.values()), "a weight is not finite")
