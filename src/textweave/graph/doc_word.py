"""Document-word edges.

TF-IDF            n_dw log(N / df_w)
TF-IWF            n_dw log(total tokens / count of w)
sublinear TF-IDF  (1 + log n_dw) (1 + log((1 + N) / (1 + df_w))), each row of unit length

The topic of a text tends to come first, so `weave` multiplies sublinear TF-IDF by
1 + lead / (1 + p / 20), where p is the position at which the term first occurs.
"""

import numpy as np

from textweave.linalg.csr import CsrMatrix
from textweave.linalg.jit import kernel
from textweave.runtime.errors import create_unknown_value_error
from textweave.text.corpus import Corpus
from textweave.text.counts import count_terms_sublinear


def compute_term_weights(counts: CsrMatrix, term_count: int, weighting: str) -> np.ndarray:
    """The factor by which each term's counts are multiplied."""
    frequencies: np.ndarray
    if weighting == "tfidf":
        total, frequencies = (
            float(counts.row_count),
            np.bincount(counts.indices, minlength=term_count),
        )
    elif weighting == "tfiwf":
        frequencies = np.bincount(counts.indices, counts.data, term_count)
        total = float(frequencies.sum())
    else:
        raise create_unknown_value_error("weighting", weighting, ["tfidf", "tfiwf"])
    return compute_inverse_frequency(frequencies, total)


def compute_inverse_frequency(frequencies: np.ndarray, total: float) -> np.ndarray:
    return np.asarray(np.log(max(total, 1) / np.maximum(frequencies, 1)), np.float32)


def compute_smooth_idf(frequencies: np.ndarray, total: int) -> np.ndarray:
    """One weight for each term, and a last one (index -1) for any unknown term."""
    return (1 + np.log((1 + total) / (1 + np.append(frequencies, 1)))).astype(np.float32)


def compute_corpus_tfidf(corpus: Corpus) -> CsrMatrix:
    """Sublinear TF-IDF over the corpus's own words."""
    word_ids = np.arange(len(corpus.words), dtype=np.int32)
    counts = count_terms_sublinear(corpus.ids, corpus.offsets, len(word_ids))
    idf = compute_smooth_idf(np.bincount(counts.indices, minlength=len(word_ids)), len(corpus))
    return compute_unit_tfidf(counts, word_ids, idf)


def compute_unit_tfidf(counts: CsrMatrix, term_ids: np.ndarray, idf: np.ndarray) -> CsrMatrix:
    """Unit rows of `counts` times IDF. Column `j` becomes `term_ids[j]`; -1 adds to the norm."""
    tfidf = counts._replace(indices=np.empty_like(counts.indices), data=np.empty_like(counts.data))
    _fill_unit_tfidf(*counts, term_ids, idf[term_ids], tfidf.indices, tfidf.data)
    return tfidf


@kernel
def _fill_unit_tfidf(indptr, indices, counts, term_ids, idf, output_ids, weights):  # type: ignore[no-untyped-def]
    for row in range(len(indptr) - 1):
        squared_norm, start, stop = (
            np.float32(0),
            np.uint64(indptr[row]),
            np.uint64(indptr[row + 1]),
        )
        for entry in range(start, stop):
            term = np.uint32(indices[entry])
            weight = idf[term] * counts[entry]
            output_ids[entry], weights[entry] = term_ids[term], weight
            squared_norm += weight * weight
        scale = np.float32(1 / np.sqrt(squared_norm + 1e-20))
        for entry in range(start, stop):
            weights[entry] *= scale
