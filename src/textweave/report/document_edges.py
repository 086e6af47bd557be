"""Adds labels and a model's attention, contributions and scores to the viewer's documents.

A document's first group of edges is always that of its words.
"""

from collections.abc import Container, Sequence

import numpy as np

from textweave.classifier.pipeline import FittedPipeline
from textweave.dataset.targets import RowLabel
from textweave.graph.subgraph import (
    MAX_OTHER_EDGES,
    MAX_WORD_EDGES,
    DocumentNode,
    Edge,
    EdgeGroup,
    create_edge,
    format_name,
    select_top_edges,
)
from textweave.models.base import (
    AttentionEdge,
    Attribution,
    DocumentAttention,
    SupportsAttention,
    SupportsAttribution,
)

_PROTOTYPE_WORD_COUNT = 4
_MIN_SHOWN_PROBABILITY = 0.0005  # A lower one would be printed as 0.0%.


def add_labels(document: DocumentNode, label: RowLabel) -> None:
    if label is None:
        return
    labels = label if isinstance(label, list) else [label]
    document["label"] = format_name(", ".join(map(str, labels))) or "no class"
    edges = [create_edge(name, 1, "") for name in labels[:MAX_WORD_EDGES]]
    group = EdgeGroup(kind="class", heading="Labels", note="As given in the data.", edges=edges)
    document["groups"].insert(1, group)


def add_model_edges(
    documents: list[DocumentNode],
    pipeline: FittedPipeline,
    texts: list[str],
    prototype_words: Container[str] | None = None,
) -> None:
    """`prototype_words`, if given, are the only words that may describe a prototype."""
    predictor, probabilities = pipeline.predictor, pipeline.predict_proba(texts)
    attentions = None
    if isinstance(predictor, SupportsAttention):
        attentions = predictor.compute_attention(texts)
    for index, document in enumerate(documents):
        words, similar = document["groups"][0], document["groups"][-1]
        scores = _create_score_group(pipeline, probabilities[index])
        if attentions:
            words, similar = _create_attention_groups(attentions[index], prototype_words)
            if (label_attention := attentions[index].type_attention.get("labels")) is not None:
                scores["heading"] = f"Labels (type attention {label_attention:.1%})"
                scores["note"] = (
                    "A new text has no label edge, so this type sends it no message. Dashed "
                    "lines are its scores for the label nodes, as probabilities."
                )
        elif isinstance(predictor, SupportsAttribution):
            class_index = int(probabilities[index].argmax())
            words = _create_contribution_group(
                predictor.attribute_score(texts[index], class_index),
                format_name(pipeline.classes[class_index]),
            )
        document["groups"] = [words, scores, similar]


def _create_score_group(pipeline: FittedPipeline, probabilities: np.ndarray) -> EdgeGroup:
    return EdgeGroup(
        kind="class",
        heading="Labels: scores",
        note=f"Probabilities from {pipeline.config.model}. They are not edges or attention.",
        edges=[
            create_edge(pipeline.classes[index], probability, f"{probabilities[index]:.1%}")
            for index, probability in select_top_edges(probabilities, MAX_OTHER_EDGES)
            if probability >= _MIN_SHOWN_PROBABILITY
        ],
        dashed=True,
    )


def _create_contribution_group(attribution: Attribution, class_name: str) -> EdgeGroup:
    largest = sorted(attribution.words.items(), key=lambda item: -abs(item[1]))[:MAX_WORD_EDGES]
    return EdgeGroup(
        kind="word",
        heading="Words: contributions",
        note=f"Each word's share of the score of {class_name}. It is not attention.",
        edges=[
            create_edge(word, share, f"{share:+.3f}")
            for word, share in sorted(largest, key=lambda item: -item[1])
        ],
    )


def _create_attention_groups(
    attention: DocumentAttention, prototype_words: Container[str] | None
) -> tuple[EdgeGroup, EdgeGroup]:
    def describe_prototype(words: list[str]) -> str:
        allowed = [word for word in words if prototype_words is None or word in prototype_words]
        return f"prototype: {', '.join(allowed[:_PROTOTYPE_WORD_COUNT])}".removesuffix(": ")

    words = EdgeGroup(
        kind="word",
        heading=f"Words (type attention {attention.type_attention['words']:.1%})",
        note=f"The strongest of {len(attention.words):,} edges in the first layer. Captions: "
        "node-level attention \u00b7 final weight. The final weight (line width) combines both "
        "attention levels with the normalized edge weight.",
        edges=[
            _create_attention_edge(edge.words[0], edge)
            for edge in _select_strongest(attention.words, MAX_WORD_EDGES)
        ],
    )
    documents = EdgeGroup(
        kind="document",
        heading=f"Documents (type attention {attention.type_attention['documents']:.1%})",
        note="A prototype averages several training rows; it has top words, but no text."
        if attention.prototypes
        else "The text's only document edge is its self-loop.",
        edges=[
            _create_attention_edge("self-loop", attention.self_loop),
            *(
                _create_attention_edge(describe_prototype(edge.words), edge)
                for edge in _select_strongest(attention.prototypes, MAX_OTHER_EDGES)
            ),
        ],
    )
    return words, documents


def _select_strongest(edges: Sequence[AttentionEdge], count: int) -> list[AttentionEdge]:
    return sorted(edges, key=lambda edge: -edge.weight)[:count]


def _create_attention_edge(name: str, edge: AttentionEdge) -> Edge:
    attention = "off" if edge.attention is None else f"{edge.attention:.1%}"
    return create_edge(name, edge.weight, f"{attention} \u00b7 {edge.weight:.4f}")
