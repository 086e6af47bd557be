"""Names the nodes at the ends of a text's attention edges."""

from typing import TYPE_CHECKING

import numpy as np

from textweave.models.base import AttentionEdge, DocumentAttention
from textweave.nn.spec import NetworkSpec

if TYPE_CHECKING:
    from textweave.nn.layers.attention import EdgeAttention
    from textweave.nn.networks.hgat import Hgat

_MAX_PROTOTYPE_WORDS = 20


def compute_document_attention(network: Hgat, text: str) -> DocumentAttention:
    spec = network.spec
    assert spec.vocabulary
    (documents, words, *_), type_attention = network.compute_attention(
        network.preprocess_texts([text])
    )
    # The model does not spell its rare words, but the text does.
    text_words = spec.vocabulary.tokenize([text]).words
    word_ids = spec.vocabulary.index.find(text_words.keys).tolist()
    spellings = dict(zip(word_ids, text_words.strings, strict=True))
    prototypes = _list_edges(documents)
    self_loop = prototypes.pop(max(prototypes))  # Its column follows those of the prototypes.
    return DocumentAttention(
        words=[edge._replace(words=[spellings[i]]) for i, edge in _list_edges(words).items()],
        prototypes=[
            edge._replace(words=_list_prototype_words(spec, index))
            for index, edge in prototypes.items()
        ],
        self_loop=self_loop,
        type_attention=dict(
            zip(("documents", "words", "labels"), type_attention[0].tolist(), strict=False)
        ),
    )


def _list_edges(edges: EdgeAttention) -> dict[int, AttentionEdge]:
    """By source index."""
    sources, weights = edges.sources.tolist(), edges.weights.tolist()
    attention = [None] * len(sources) if edges.attention is None else edges.attention.tolist()
    return {
        source: AttentionEdge(words=[], attention=value, weight=weight)
        for source, value, weight in zip(sources, attention, weights, strict=True)
    }


def _list_prototype_words(spec: NetworkSpec, index: int) -> list[str]:
    assert spec.vocabulary and spec.matrix
    if spec.vocabulary.tokenizer_version == 1:
        return []  # In a version-1 model, a prototype is one training row.
    prototype = spec.matrix.take(np.array([index]))
    word_ids = prototype.indices[np.argsort(-prototype.data, kind="stable")]
    words = spec.vocabulary.words.take(word_ids).strings
    return [word for word in words if any(map(str.isalpha, word))][:_MAX_PROTOTYPE_WORDS]
