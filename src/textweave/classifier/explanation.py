"""Word attributions for one prediction, and the most similar labeled rows."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from html import escape

import numpy as np

from textweave.classifier.pipeline import FittedPipeline
from textweave.dataset.labels import encode_with_unseen_labels, unpack_pair, validate_rows
from textweave.dataset.targets import Label
from textweave.graph.doc_word import compute_corpus_tfidf
from textweave.linalg.norms import normalize_l2
from textweave.metrics.losses import compute_log_odds
from textweave.models.base import Attribution, SupportsAttribution, SupportsNeighbors
from textweave.runtime.errors import TextweaveError, create_unknown_value_error
from textweave.text.tokenizer import normalize_text, segment_text, tokenize

_TOP_WORD_COUNT = 8
_SIMILAR_ROW_COUNT = 3
_CANDIDATE_ROW_COUNT = 100  # Found by TF-IDF, then ranked with the model's embeddings
_EMBEDDING_SIMILARITY_WEIGHT = 0.3
_MAX_OCCLUDED_WORDS = 300
_MAX_OCCLUDED_CHARACTERS = 5_000
_MAX_HIGHLIGHTED_CHARACTERS = 1_500
_MIN_HIGHLIGHT_WEIGHT = 0.05
_POSITIVE_RGB = "31,157,107"
_NEGATIVE_RGB = "222,84,65"


@dataclass(frozen=True)
class WordShare:
    """One word's contribution to a class score.

    Attributes
    ----------
    word : str
        The normalized word.
    share : float
        Positive if the word supports the class.
    neighbours : list of str
        Its nearest words in the model's word graph, or its synonyms.
    """

    word: str
    share: float
    neighbours: list[str]


@dataclass(frozen=True)
class SimilarRow:
    """A row of `data` that resembles the explained text.

    Attributes
    ----------
    row : int
        Its position from 1, as in a file.
    text : str
        Its text.
    label : label, list or None
        Its label.
    similarity : float
        A weighted mean of the cosines of TF-IDF vectors and of the model's embeddings.
    index : int
        Its position from 0, so `texts[index]` is the text.
    """

    row: int
    text: str
    label: Label | list[Label] | None
    similarity: float
    index: int


@dataclass(frozen=True, repr=False)
class Explanation:
    """The result of `TextClassifier.explain`. It renders in a notebook.

    Attributes
    ----------
    text : str
        The explained text.
    label : label
        The explained class.
    confidence : float
        The probability of that class.
    method : str
        "exact" if the shares of `words` and `rest` sum to `score`. "occlusion" if a share is the
        drop in log-odds when the word is deleted.
    score : float
        The class's raw score, or its log-odds under occlusion.
    words : list of WordShare
        Each distinct word, by descending share.
    rest : dict
        The other terms of the score: "base", and "encoder" if there is one.
    similar : list of SimilarRow
        The most similar rows of `data`.
    words_for, words_against : list of WordShare
        The eight strongest words with a positive share, and with a negative one.
    """

    text: str
    label: Label
    confidence: float
    method: str
    score: float
    words: list[WordShare]
    rest: dict[str, float]
    similar: list[SimilarRow] = field(default_factory=list)

    @property
    def words_for(self) -> list[WordShare]:
        return [word for word in self.words if word.share > 0][:_TOP_WORD_COUNT]

    @property
    def words_against(self) -> list[WordShare]:
        return [word for word in reversed(self.words) if word.share < 0][:_TOP_WORD_COUNT]

    def to_dict(self) -> dict[str, object]:
        """Convert to JSON values, as `textweave explain --json` prints them."""
        return asdict(self)

    def highlights(self, length: int = _MAX_HIGHLIGHTED_CHARACTERS) -> list[tuple[str, float]]:
        """Split the start of the text into spans, each with its word's relative share.

        Parameters
        ----------
        length : int, default=1500
            The maximum number of characters.

        Returns
        -------
        list of (str, float)
            Each span, with a weight from -1 to 1.
        """
        max_share = max((abs(word.share) for word in self.words), default=0) or 1
        weights = {normalize_text(x.word): round(x.share / max_share, 3) for x in self.words}
        spans = [(span, weights.get(word, 0.0)) for span, word in segment_text(self.text[:length])]
        return [*spans, (" \u2026", 0.0)] if len(self.text) > length else spans

    def highlighted_html(self, length: int = _MAX_HIGHLIGHTED_CHARACTERS) -> str:
        return "".join(_format_span(span, weight) for span, weight in self.highlights(length))

    def __repr__(self) -> str:
        return "\n".join(self._format_lines())

    def _repr_html_(self) -> str:
        title, *lines = map(escape, self._format_lines())
        body = f"<b>{title}</b><p>{self.highlighted_html()}</p>{'<br>'.join(lines)}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'

    def _format_lines(self) -> list[str]:
        def format_words(words: list[WordShare]) -> str:
            return ", ".join(f"{word.word} {word.share:+.2f}" for word in words) or "none"

        return [
            f"{self.label} ({self.confidence:.1%})",
            f"For: {format_words(self.words_for)}",
            f"Against: {format_words(self.words_against)}",
            *(f"Like row {row.row} ({row.label}): {row.text[:200]}" for row in self.similar),
        ]


def explain(
    pipeline: FittedPipeline,
    text: str | Mapping[str, object],
    label: Label | None = None,
    data: tuple[object, object] | None = None,
) -> Explanation:
    """Explains `label`, or the most probable class. `data` is (texts, labels) to search."""
    if not isinstance(text, str | Mapping):
        raise TextweaveError(f"text must be one text; got a {type(text).__name__}.")
    text, predictor = pipeline.to_texts([text])[0], pipeline.predictor
    class_scores = predictor.decision_function([text])
    probabilities = pipeline.calibration.predict_proba(class_scores)[0]
    class_index = int(probabilities.argmax()) if label is None else _find_class(pipeline, label)
    if isinstance(predictor, SupportsAttribution):
        method, score = "exact", float(class_scores.scores[0, class_index])
        attribution = predictor.attribute_score(text, class_index)
    else:
        method = "occlusion"
        score, attribution = _attribute_by_occlusion(pipeline, text, class_index)
    words = sorted(attribution.words, key=lambda word: -attribution.words[word])
    neighbors = {}
    if isinstance(predictor, SupportsNeighbors):
        top_words = words[:_TOP_WORD_COUNT] + words[-_TOP_WORD_COUNT:]
        neighbors = dict(zip(top_words, predictor.find_neighbors(top_words), strict=True))
    return Explanation(
        text=text,
        label=pipeline.classes[class_index],
        confidence=float(probabilities[class_index]),
        method=method,
        score=score,
        words=[
            WordShare(word=word, share=attribution.words[word], neighbours=neighbors.get(word, []))
            for word in words
        ],
        rest=attribution.rest,
        similar=[] if data is None else _find_similar_rows(pipeline, text, data),
    )


def _find_class(pipeline: FittedPipeline, label: Label) -> int:
    class_index = int(encode_with_unseen_labels([label], pipeline.classes, False).ids[0, 0])
    if class_index >= len(pipeline.classes):
        raise create_unknown_value_error("class", label, map(str, pipeline.classes))
    return class_index


def _attribute_by_occlusion(
    pipeline: FittedPipeline, text: str, class_index: int
) -> tuple[float, Attribution]:
    spans = segment_text(text[:_MAX_OCCLUDED_CHARACTERS])
    words = list(dict.fromkeys(word for _, word in spans if word))[:_MAX_OCCLUDED_WORDS]
    texts = [
        "".join(" " if word == deleted_word else span for span, word in spans)
        for deleted_word in (None, *words)
    ]
    scores = pipeline.predictor.decision_function(texts).scores
    log_odds = compute_log_odds(scores, class_index, pipeline.multilabel).tolist()
    shares = {word: log_odds[0] - value for word, value in zip(words, log_odds[1:], strict=True)}
    return log_odds[0], Attribution(words=shares, rest={})


def _find_similar_rows(
    pipeline: FittedPipeline, text: str, data: tuple[object, object]
) -> list[SimilarRow]:
    text_column, label_column = unpack_pair(data, "data")
    texts, labels = validate_rows(pipeline.to_texts(text_column), label_column)
    corpus = tokenize([text, *texts])
    tfidf, query = compute_corpus_tfidf(corpus), np.zeros((len(corpus.words), 1), np.float32)
    query[tfidf.indices[: tfidf.indptr[1]], 0] = tfidf.data[: tfidf.indptr[1]]
    cosines = tfidf.matmul(query)[1:, 0]
    candidates = np.argsort(-cosines, kind="stable")[:_CANDIDATE_ROW_COUNT]
    candidates = candidates[cosines[candidates] > 0]
    embeddings = normalize_l2(pipeline.embed_texts([text, *(texts[i] for i in candidates)]))
    similarities = (1 - _EMBEDDING_SIMILARITY_WEIGHT) * cosines[candidates]
    similarities += _EMBEDDING_SIMILARITY_WEIGHT * (embeddings[1:] @ embeddings[0])
    order = np.argsort(-similarities, kind="stable")[:_SIMILAR_ROW_COUNT]
    return [
        SimilarRow(row=i + 1, text=texts[i], label=labels[i], similarity=similarity, index=i)
        for i, similarity in zip(
            candidates[order].tolist(), similarities[order].tolist(), strict=True
        )
    ]


def _format_span(span: str, weight: float) -> str:
    if abs(weight) < _MIN_HIGHLIGHT_WEIGHT:
        return escape(span)
    color = f"rgba({_POSITIVE_RGB if weight > 0 else _NEGATIVE_RGB},{0.1 + 0.5 * abs(weight):.2f})"
    return f'<span style="background:{color};border-radius:3px">{escape(span)}</span>'
