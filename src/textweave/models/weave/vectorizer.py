"""The unsupervised part of `weave`: vocabularies and word embeddings, and a text's features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Annotated, NamedTuple

import numpy as np

from textweave.dataset.dataset import Dataset
from textweave.dataset.sharding import ShardedDataset
from textweave.graph.doc_word import compute_inverse_frequency, compute_unit_tfidf
from textweave.graph.embeddings import compute_spectral_embeddings
from textweave.graph.word_word import WindowCounts, compute_ppmi, count_windows
from textweave.io.readers.thesaurus import read_thesaurus
from textweave.linalg.csr import CsrMatrix
from textweave.linalg.norms import compute_l2_norms, normalize_l2, normalize_sparse_l2
from textweave.linalg.simd import allocate_aligned
from textweave.linear.features import FeatureLayout, Features, get_scored_classes
from textweave.linear.terms import TermCounts, TermVocabulary
from textweave.models.weave.encoder_features import EncoderFeatures, FrozenEncoder
from textweave.models.weave.options import WeaveOptions
from textweave.runtime.executor import Executor, Future
from textweave.runtime.progress import report_progress
from textweave.runtime.schema import Stored, Validated
from textweave.serialization.checks import check_array, check_synonyms, check_words, ensure
from textweave.text.corpus import Corpus, Words
from textweave.text.counts import count_terms_sublinear
from textweave.text.keys import KeyCounts, KeyIndex, merge_most_frequent
from textweave.text.ngrams import hash_character_ngrams, hash_word_pairs
from textweave.text.synonyms import Synonyms
from textweave.text.tokenizer import TOKENIZER_VERSION, tokenize

MIN_EMBEDDING_NORM = 1e-9  # A text with a smaller sum of word embeddings gets zero graph features.
_ROWS_PER_GRAPH_WORD = 20  # Sets the default of `graph_words`, between the next two limits
_MIN_GRAPH_WORDS = 12_000
_MAX_GRAPH_WORDS = 50_000
_SHARD_OVERSAMPLING = 2  # A shard's term frequencies are truncated at this multiple of the limit.


class TextCounts(NamedTuple):
    """What can be computed from texts before the vocabularies are known."""

    corpus: Corpus
    words: TermCounts
    pairs: TermCounts
    encoder_vectors: np.ndarray | None

    @classmethod
    def from_texts(
        cls,
        texts: list[str],
        corpus: Corpus,
        *,
        with_pairs: bool,
        lead: float,
        encoder: FrozenEncoder | None,
    ) -> TextCounts:
        word_matrix = count_terms_sublinear(corpus.ids, corpus.offsets, len(corpus.words), lead)
        if with_pairs:
            pairs = TermCounts.from_keys(*hash_word_pairs(corpus), lead)
        else:
            pairs = TermCounts(matrix=CsrMatrix.empty(len(corpus)), keys=np.empty(0, np.uint64))
        return cls(
            corpus=corpus,
            words=TermCounts(matrix=word_matrix, keys=corpus.words.keys),
            pairs=pairs,
            encoder_vectors=encoder.embed_texts(texts) if encoder else None,
        )


@dataclass(frozen=True, kw_only=True)
class WeaveVectorizer(Validated):
    """Words are ordered by decreasing frequency. The first `len(word_embeddings)` have one."""

    spellings: Annotated[Words, Stored("spellings")]
    words: Annotated[TermVocabulary, Stored("words")]
    pairs: Annotated[TermVocabulary, Stored("pairs")]
    character_ngrams: Annotated[TermVocabulary, Stored("ngrams")]
    word_embeddings: Annotated[np.ndarray, Stored("word_embeddings")]
    mean_embedding: Annotated[np.ndarray, Stored("mean_embedding")]
    lead: Annotated[float, Stored("lead")]
    synonyms: Annotated[Synonyms | None, Stored("synonyms")] = None
    encoder_features: Annotated[EncoderFeatures | None, Stored("encoder_features")] = None
    tokenizer_version: Annotated[int, Stored("tokenizer_version")] = TOKENIZER_VERSION

    def validate(self) -> None:
        check_words(self.spellings)
        ensure(np.array_equal(self.spellings.keys, self.words.keys), "words and spellings differ")
        check_array(self.mean_embedding, np.float32, None)
        check_array(self.word_embeddings, np.float32, None, len(self.mean_embedding))
        check_synonyms(self.synonyms, len(self.words))

    @property
    def subword_channel_sizes(self) -> dict[str, int]:
        synonym_count = len(self.words) if self.synonyms else 0
        return {"pieces": len(self.character_ngrams), "synonyms": synonym_count}

    @property
    def dense_channel_sizes(self) -> dict[str, int]:
        encoder_sizes = self.encoder_features.channel_sizes if self.encoder_features else {}
        return {"graph": len(self.mean_embedding), **encoder_sizes, "bias": 1}

    def build_layout(self) -> FeatureLayout:
        return FeatureLayout(
            word_subwords=self._compute_subwords(self.spellings).drop_unknown(),
            pair_count=len(self.pairs),
            subword_channel_sizes=self.subword_channel_sizes,
            dense_channel_sizes=self.dense_channel_sizes,
        )

    def count_texts(self, texts: list[str]) -> TextCounts:
        return TextCounts.from_texts(
            texts,
            tokenize(texts, version=self.tokenizer_version),
            with_pairs=len(self.pairs) > 0,
            lead=self.lead,
            encoder=self.encoder_features.encoder if self.encoder_features else None,
        )

    def transform(self, counts: TextCounts, cache_dense: bool = True) -> Features:
        word_ids = self.words.index.find(counts.words.keys)
        words = compute_unit_tfidf(counts.words.matrix, word_ids, self.words.idf)
        encoder_features = []
        if self.encoder_features and counts.encoder_vectors is not None:
            encoder_features = self.encoder_features.transform(counts.encoder_vectors)
        compute_dense = partial(
            _compute_dense_features,
            words,
            self._aligned_embeddings,
            self.mean_embedding,
            encoder_features,
        )
        features = Features(
            words=words,
            pairs=self.pairs.compute_tfidf(counts.pairs),
            dense=compute_dense() if cache_dense or encoder_features else compute_dense,
        )
        oov_columns = (word_ids < 0).nonzero()[0]
        if not len(oov_columns):
            return features
        oov_ids = np.full(len(word_ids), -1, np.int32)
        oov_ids[oov_columns] = np.arange(len(oov_columns))
        return features._replace(
            oov_words=words._replace(indices=oov_ids.take(counts.words.matrix.indices)),
            oov_subwords=self._compute_subwords(counts.corpus.words.take(oov_columns)),
        )

    @cached_property
    def _aligned_embeddings(self) -> np.ndarray:
        aligned = allocate_aligned(*self.word_embeddings.shape)
        aligned[:] = self.word_embeddings
        return aligned

    def _compute_subwords(self, words: Words) -> CsrMatrix:
        """Each word's character n-grams, then the word and its synonyms in the synonym channel."""
        ngram_count = len(self.character_ngrams)
        ngrams = CsrMatrix.empty(len(words))
        if ngram_count:
            ngrams = self.character_ngrams.compute_tfidf(_count_character_ngrams(words))
        if not self.synonyms:
            return ngrams
        ids = np.column_stack([self.words.index.find(words.keys), self.synonyms.find(words.keys)])
        synonyms = normalize_sparse_l2(CsrMatrix.from_ids(ids))
        return ngrams.append_entries(synonyms._replace(indices=synonyms.indices + ngram_count))


def _compute_dense_features(
    words: CsrMatrix,
    word_embeddings: np.ndarray,
    mean_embedding: np.ndarray,
    encoder_features: list[np.ndarray],
) -> np.ndarray:
    """The centered unit sum of a text's word embeddings, the encoder's features, and the bias."""
    embeddings = words.matmul(word_embeddings)
    norms = compute_l2_norms(embeddings)
    embeddings -= norms * mean_embedding
    embeddings *= (norms > MIN_EMBEDDING_NORM) / compute_l2_norms(embeddings)
    return np.concatenate([embeddings, *encoder_features, np.ones_like(norms)], axis=1)


def fit_vectorizer(
    dataset: ShardedDataset, options: WeaveOptions, seed: int, encoder: FrozenEncoder | None
) -> tuple[WeaveVectorizer, list[Future]]:
    """The vectorizer, and each shard's `TextCounts`."""
    executor = dataset.executor
    thesaurus = read_thesaurus(options.thesaurus) if options.synonyms or options.thesaurus else None
    report_progress("Counting words")
    counts = executor.map(_count_shard, dataset.shards, options, executor.broadcast(encoder))
    row_counts, token_counts = np.array(executor.map_gather(_count_rows_and_tokens, counts)).T
    row_count = int(row_counts.sum())

    max_words, max_pairs, max_ngrams = _compute_vocabulary_limits(dataset, options)
    word_frequencies = merge_most_frequent(
        executor.map_stream(_select_frequent_words, counts, max_words), max_words
    )
    pair_frequencies = merge_most_frequent(
        executor.map_stream(_select_frequent_pairs, counts, max_pairs), max_pairs
    )
    spellings = word_frequencies.words
    assert spellings is not None
    ngram_frequencies = _select_frequent_ngrams(spellings, word_frequencies.counts, max_ngrams)
    words = TermVocabulary.from_frequencies(word_frequencies, row_count)
    if options.weighting == "tfiwf":
        occurrences = executor.map_gather(_count_occurrences, counts, executor.broadcast(words))
        totals = np.append(np.sum(occurrences, axis=0), 1)  # An unknown word counts once.
        words = replace(words, idf=compute_inverse_frequency(totals, int(token_counts.sum()) + 1))

    word_embeddings, mean_embedding = np.zeros((0, 0), np.float32), np.zeros(0, np.float32)
    if options.graph:
        report_progress("Building the word graph")
        shard_count = int(np.searchsorted(token_counts.cumsum(), options.graph_tokens)) + 1
        word_embeddings, mean_embedding = _fit_embeddings(
            executor, counts[:shard_count], words, row_count, options, seed
        )
    encoder_features = None
    if encoder:
        vectors = executor.gather(executor.submit(_get_encoder_vectors, counts[0]))
        assert vectors is not None
        encoder_features = EncoderFeatures.fit(encoder, vectors, options.landmarks, seed)

    vectorizer = WeaveVectorizer(
        spellings=spellings,
        words=words,
        pairs=TermVocabulary.from_frequencies(pair_frequencies, row_count),
        character_ngrams=TermVocabulary.from_frequencies(ngram_frequencies, row_count),
        word_embeddings=word_embeddings,
        mean_embedding=mean_embedding,
        lead=options.lead,
        synonyms=Synonyms.from_thesaurus(thesaurus, spellings) if thesaurus else None,
        encoder_features=encoder_features,
    )
    return vectorizer, counts


def _compute_vocabulary_limits(
    dataset: ShardedDataset, options: WeaveOptions
) -> tuple[int, int, int]:
    """The maximum numbers of words, pairs and character n-grams that fit in `max_weights`."""
    column_count = len(get_scored_classes(dataset.held_out.targets))
    limits = np.array([options.max_words, options.max_pairs, options.max_pieces])
    scale = min(1, options.max_weights / (column_count * limits.sum()))
    max_words, max_pairs, max_ngrams = np.maximum(limits * scale, 1).astype(int).tolist()
    return max_words, max_pairs, max_ngrams if options.pieces else 0


def _fit_embeddings(
    executor: Executor,
    counts: Sequence[Future],
    words: TermVocabulary,
    row_count: int,
    options: WeaveOptions,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Spectral embeddings of the PPMI word graph, and the first shard's mean text embedding."""
    default_size = np.clip(row_count // _ROWS_PER_GRAPH_WORD, _MIN_GRAPH_WORDS, _MAX_GRAPH_WORDS)
    keys = executor.broadcast(words.keys[: options.graph_words or default_size])
    windows = WindowCounts.merge(executor.map_gather(_count_windows, counts, keys, options.window))
    embeddings = compute_spectral_embeddings(compute_ppmi(windows), options.state_size, seed)
    arguments = (executor.broadcast(words), executor.broadcast(embeddings))
    mean_embedding = executor.submit(_compute_mean_embedding, counts[0], *arguments)
    return embeddings, executor.gather(mean_embedding)


def _count_character_ngrams(words: Words) -> TermCounts:
    return TermCounts.from_keys(*hash_character_ngrams(words))


def _select_frequent_ngrams(words: Words, word_frequencies: np.ndarray, limit: int) -> KeyCounts:
    """An n-gram's frequency is the sum of its words' document frequencies."""
    matrix, keys = _count_character_ngrams(words)
    frequencies = np.bincount(matrix.indices, word_frequencies[matrix.get_entry_rows()], len(keys))
    return KeyCounts(keys=keys, counts=frequencies).select_most_frequent(limit)


# The functions below run on the worker that holds their first argument.


def _count_shard(
    shard: Dataset, options: WeaveOptions, encoder: FrozenEncoder | None
) -> TextCounts:
    return TextCounts.from_texts(
        shard.texts, shard.tokenize(), with_pairs=options.pairs, lead=options.lead, encoder=encoder
    )


def _count_rows_and_tokens(counts: TextCounts) -> tuple[int, int]:
    return len(counts.corpus), len(counts.corpus.ids)


def _get_encoder_vectors(counts: TextCounts) -> np.ndarray | None:
    return counts.encoder_vectors


def _select_frequent_words(counts: TextCounts, limit: int) -> KeyCounts:
    frequencies = counts.words.count_document_frequencies()._replace(words=counts.corpus.words)
    return frequencies.select_most_frequent(_SHARD_OVERSAMPLING * limit)


def _select_frequent_pairs(counts: TextCounts, limit: int) -> KeyCounts:
    frequencies = counts.pairs.count_document_frequencies()
    return frequencies.select_most_frequent(_SHARD_OVERSAMPLING * limit)


def _count_occurrences(counts: TextCounts, words: TermVocabulary) -> np.ndarray:
    ids = words.index.find(counts.words.keys)[counts.corpus.ids]
    return np.bincount(ids[ids >= 0], minlength=len(words))


def _count_windows(counts: TextCounts, keys: np.ndarray, window: int) -> WindowCounts:
    corpus = counts.corpus.renumber(KeyIndex(keys).find(counts.words.keys), counts.corpus.words)
    return count_windows(corpus.ids, corpus.offsets, len(keys), window)


def _compute_mean_embedding(
    counts: TextCounts, words: TermVocabulary, word_embeddings: np.ndarray
) -> np.ndarray:
    text_embeddings = words.compute_tfidf(counts.words).matmul(word_embeddings)
    return np.asarray(normalize_l2(text_embeddings).mean(axis=0))
