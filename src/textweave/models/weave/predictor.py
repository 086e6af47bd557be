"""A fitted `weave`. A text's score is a sparse sum, which splits exactly among its words."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from textweave.linalg.csr import CsrMatrix
from textweave.linalg.norms import compute_l2_norms, normalize_l2
from textweave.linear.features import Coefficients, expand_binary_scores
from textweave.metrics.calibration import ClassScores
from textweave.models.base import Attribution
from textweave.models.weave.vectorizer import MIN_EMBEDDING_NORM, TextCounts, WeaveVectorizer
from textweave.runtime.schema import State, Stored, Validated
from textweave.runtime.threads import map_text_batches
from textweave.serialization.checks import check_array
from textweave.serialization.records import to_tree
from textweave.text.keys import KeyIndex
from textweave.text.ngrams import hash_word_pairs
from textweave.text.tokenizer import hash_word

_ENCODER_BATCH_SIZE = 20_000  # Texts
_MAX_NEIGHBORS = 4  # For each word of an explanation
_MIN_NEIGHBOR_SIMILARITY = 0.3  # Cosine of word embeddings
_MAX_NEIGHBOR_RANK = 5000  # Only this many of the most frequent words can be neighbors.


@dataclass(frozen=True)
class WeavePredictor(Validated):
    vectorizer: Annotated[WeaveVectorizer, Stored("vectorizer")]
    coefficients: Annotated[Coefficients, Stored("coefficients")]

    def validate(self) -> None:
        feature_counts = (
            len(self.vectorizer.words),
            len(self.vectorizer.pairs),
            sum(self.vectorizer.subword_channel_sizes.values()),
            sum(self.vectorizer.dense_channel_sizes.values()),
        )
        for array, feature_count in zip(self.coefficients, feature_counts, strict=True):
            check_array(array, np.float32, feature_count, self.coefficients.dense.shape[1])

    def to_state(self) -> State:
        return to_tree(self)

    @property
    def class_count(self) -> int:
        return max(2, int(self.coefficients.dense.shape[1]))

    def decision_function(self, texts: list[str]) -> ClassScores:
        return ClassScores.concatenate(self._map_batches(self._score_batch, texts))

    def embed_texts(self, texts: list[str]) -> np.ndarray:
        return np.concatenate(self._map_batches(self._embed_batch, texts))

    def attribute_score(self, text: str, class_index: int) -> Attribution:
        """A word's contribution includes its subwords, its embedding, and half of each pair."""
        vectorizer, coefficients = self.vectorizer, self.coefficients
        column, sign = class_index, 1
        if coefficients.dense.shape[1] == 1:
            column, sign = 0, 1 if class_index == 1 else -1
        counts = vectorizer.count_texts([text])
        features, graph_size = vectorizer.transform(counts), len(vectorizer.mean_embedding)
        dense_weights = coefficients.dense[:, column]

        entry_scores = _split_entries(features.words).matmul(coefficients.words)[:, column]
        if features.oov_words and features.oov_subwords:
            oov_weights = features.oov_subwords.matmul(coefficients.subwords)
            entry_scores += _split_entries(features.oov_words).matmul(oov_weights)[:, column]
        entry_embeddings, centering = _decompose_graph_features(vectorizer, features.words)
        entry_scores += entry_embeddings @ dense_weights[:graph_size]
        pair_scores = _split_entries(features.pairs).matmul(coefficients.pairs)[:, column]

        words = counts.corpus.words
        word_scores = np.bincount(counts.words.matrix.indices, entry_scores, len(words))
        word_scores = word_scores + _distribute_pair_scores(counts, pair_scores)
        other_scores = {"base": dense_weights[-1] + centering @ dense_weights[:graph_size]}
        if vectorizer.encoder_features:
            columns = slice(graph_size, -1)
            other_scores["encoder"] = features.get_dense()[0, columns] @ dense_weights[columns]
        return Attribution(
            words=dict(zip(words.strings, (sign * word_scores).tolist(), strict=True)),
            rest={name: sign * float(score) for name, score in other_scores.items()},
        )

    def find_neighbors(self, words: list[str]) -> list[list[str]]:
        """For each word, the frequent words with the most similar embeddings."""
        spellings = self.vectorizer.spellings
        embeddings = normalize_l2(self.vectorizer.word_embeddings)
        candidates = embeddings[:_MAX_NEIGHBOR_RANK]
        has_spelling = np.diff(spellings.offsets)[: len(candidates)] > 1

        def find_word_neighbors(word_id: int) -> list[str]:
            if not 0 <= word_id < len(embeddings):
                return []
            similarity = candidates @ embeddings[word_id] * has_spelling
            similarity[word_id : word_id + 1] = 0
            nearest = np.argsort(-similarity)[:_MAX_NEIGHBORS]
            return spellings.take(nearest[similarity[nearest] > _MIN_NEIGHBOR_SIMILARITY]).strings

        keys = np.array(list(map(hash_word, words)), np.uint64)
        return list(map(find_word_neighbors, self.vectorizer.words.index.find(keys).tolist()))

    def _map_batches[Result](
        self, function: Callable[[TextCounts], Result], texts: list[str]
    ) -> list[Result]:
        def process_batch(batch: list[str]) -> Result:
            return function(self.vectorizer.count_texts(batch))

        if not self.vectorizer.encoder_features:
            return map_text_batches(process_batch, texts)
        starts = range(0, len(texts), _ENCODER_BATCH_SIZE)  # Serial: the encoder is multithreaded.
        return [process_batch(texts[start : start + _ENCODER_BATCH_SIZE]) for start in starts]

    def _score_batch(self, counts: TextCounts) -> ClassScores:
        features = self.vectorizer.transform(counts)
        has_features = features.words.has_known_entries()
        if counts.encoder_vectors is not None:
            has_features |= counts.encoder_vectors.any(axis=1)
        if features.oov_words and features.oov_subwords and not has_features.all():
            has_subwords = features.oov_subwords.has_known_entries().astype(np.float32)
            has_features |= features.oov_words.matmul(has_subwords[:, None])[:, 0] > 0
        scores = expand_binary_scores(self.coefficients.compute_scores(features))
        return ClassScores(scores, has_features)

    def _embed_batch(self, counts: TextCounts) -> np.ndarray:
        """The class scores, the graph features and the encoder's vector, concatenated."""
        features, sizes = self.vectorizer.transform(counts), self.vectorizer.dense_channel_sizes
        scores = expand_binary_scores(self.coefficients.compute_scores(features))
        embeddings = features.get_dense()[:, : sizes["graph"] + sizes.get("encoder", 0)]
        return np.hstack([scores, embeddings])


def _split_entries(matrix: CsrMatrix) -> CsrMatrix:
    """A matrix with one row for each entry of `matrix`."""
    return matrix._replace(indptr=np.arange(len(matrix.data) + 1))


def _decompose_graph_features(
    vectorizer: WeaveVectorizer, words: CsrMatrix
) -> tuple[np.ndarray, np.ndarray]:
    """One text's graph features as a sum: a term for each word, and a centering term."""
    embeddings = _split_entries(words).matmul(vectorizer.word_embeddings)
    total = embeddings.sum(axis=0, keepdims=True)
    centering = -compute_l2_norms(total) * vectorizer.mean_embedding
    scale = (compute_l2_norms(total) > MIN_EMBEDDING_NORM) / compute_l2_norms(total + centering)
    return embeddings * scale, (centering * scale)[0]


def _distribute_pair_scores(counts: TextCounts, pair_scores: np.ndarray) -> np.ndarray:
    """Scores by word of one text: each pair's score is divided equally between its two words."""
    word_ids, word_count = counts.corpus.ids, len(counts.corpus.words)
    if not len(pair_scores):
        return np.zeros(word_count)
    pair_ids = KeyIndex(counts.pairs.keys).find(hash_word_pairs(counts.corpus)[0])
    per_occurrence = np.bincount(counts.pairs.matrix.indices, pair_scores) / np.bincount(pair_ids)
    halves = per_occurrence[pair_ids] / 2
    previous_ids = np.append(word_ids[0], word_ids[:-1])
    return np.asarray(
        np.bincount(word_ids, halves, word_count) + np.bincount(previous_ids, halves, word_count)
    )
