"""The WordNet-GCN family: one graph for each text, expanded by synonyms. The equations are ours.

Words are linked within `radius` positions, and each to its synonyms (`SynonymGraphConvolution`):

    H = ReLU(Â ReLU(Â X W0) W1)        z = [mean(H) || max(H)] W + b

A word's feature is a learned vector, a BiLSTM's state or an encoder's state. A learned vector is
the sum of the word's own and that of its senses (`SenseEmbedding`). The network with an encoder
adds the logits of the encoder's own head.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from textweave.linalg.norms import normalize_l2
from textweave.linalg.ragged import compute_offsets
from textweave.nn.batching import flatten_sequences, pad
from textweave.nn.layers import BidirectionalLstm, FastDropout, SynonymGraphConvolution
from textweave.nn.network import NetworkOutput, WordVectorNetwork
from textweave.nn.networks.bert import WordLevelBert
from textweave.nn.operations import compute_masked_max, compute_masked_mean
from textweave.nn.spec import NetworkSpec
from textweave.nn.weights import StoredModule, StoredWeights
from textweave.text.senses import Senses, list_word_concepts
from textweave.text.synonyms import MAX_SYNONYMS_PER_WORD

if TYPE_CHECKING:
    from textweave.nn.encoders.encoder import TokenizedText

_MAX_SYNONYM_TOKENS = 8
_FIRST_SENSE_COLUMN = 1 + MAX_SYNONYMS_PER_WORD  # Of an input, after the word and its synonyms
_INITIAL_CONCEPT_NORM = 6.0
_CONCEPT_WEIGHT = 0.4  # At 1, correlated concepts outweigh the word's own vector.
_WORD_DROPOUT = 0.2


def find_word_and_synonym_ids(spec: NetworkSpec, word_keys: np.ndarray) -> np.ndarray:
    """A row for each key: its word's id, then its synonyms'. Ids start at 1, and 0 means none."""
    assert spec.vocabulary
    if spec.synonyms:
        synonym_ids = spec.synonyms.find(word_keys)
    else:
        synonym_ids = np.full((len(word_keys), MAX_SYNONYMS_PER_WORD), -1)
    return np.column_stack([spec.vocabulary.index.find(word_keys), synonym_ids]) + 1


def pool_words(states: Tensor, mask: Tensor) -> Tensor:
    return torch.cat([compute_masked_mean(states, mask), compute_masked_max(states, mask)], 1)


class SenseEmbedding(StoredModule):
    """A vector for any word in WordNet, from the concepts and known gloss words of its senses s.

        v = Σ_s p_s (0.4 Σ_c u_c / sqrt(concept count) + mean_w x_w)        p_s ∝ 2^-rank(s)

    x_w is the network's vector of a gloss word, and u_c a learned vector of a concept.
    """

    def __init__(self, senses: Senses, vector_size: int) -> None:
        super().__init__()
        self.senses = senses
        self.concept_vectors = nn.Parameter(torch.zeros(senses.concept_count + 1, vector_size))

    def get_stored_weights(self) -> StoredWeights:
        return {"concepts": self.concept_vectors}

    def initialize_concepts(self, word_keys: np.ndarray, word_vectors: np.ndarray) -> None:
        """Point each concept's vector at the centered mean of its words' vectors."""
        sense_ids = self.senses.find_sense_ids(word_keys)
        word_ids, concept_ids = list_word_concepts(sense_ids, self.senses.concept_ids)
        sums = np.zeros(self.concept_vectors.shape, np.float32)
        np.add.at(sums, concept_ids, (word_vectors - word_vectors.mean(0))[word_ids])
        self.concept_vectors.data.copy_(
            _INITIAL_CONCEPT_NORM * torch.from_numpy(normalize_l2(sums))
        )

    def forward(self, sense_ids: np.ndarray, word_vectors: Tensor) -> Tensor:
        """`sense_ids` is (words, senses of a word), and the result is (words, features)."""
        used_ids, indices = np.unique(sense_ids, return_inverse=True)
        concept_ids = self.senses.concept_ids[used_ids]
        gloss_ids = self.senses.gloss_word_ids[used_ids].astype(np.int64) - 1
        concepts = _average_rows(self.concept_vectors, concept_ids, concept_ids > 0, exponent=0.5)
        glosses = _average_rows(word_vectors, gloss_ids.clip(min=0), gloss_ids >= 0)
        priors = (sense_ids > 0) * 2.0 ** np.arange(sense_ids.shape[1])[::-1]
        return _average_rows(_CONCEPT_WEIGHT * concepts + glosses, indices, priors)


def _average_rows(
    table: Tensor, ids: np.ndarray, weights: np.ndarray, exponent: float = 1.0
) -> Tensor:
    """For each row of `ids`, Σ weights table[ids] / max(1, Σ weights)^exponent."""
    weights = weights / np.maximum(weights.sum(1, keepdims=True), 1) ** exponent
    return functional.embedding_bag(
        torch.from_numpy(ids).to(table.device, torch.int64),
        table,
        mode="sum",
        per_sample_weights=torch.from_numpy(weights).to(table),
    )


class WordNetGcn(WordVectorNetwork):
    """Word features are learned vectors, or with `lstm_size` a BiLSTM's states over those.

    Training sometimes omits the own vector of a word that has a sense, so that the network learns
    to classify from senses alone, as it must for an unseen word.
    """

    def __init__(
        self,
        spec: NetworkSpec,
        *,
        max_length: int,
        hidden_size: int,
        radius: int,
        synonym_weight: float,
        dropout: float,
        lstm_size: int | None = None,
    ) -> None:
        super().__init__(spec, max_length)
        vector_size = spec.embedding_size
        word_size = 2 * lstm_size if lstm_size else vector_size
        self.graph = SynonymGraphConvolution(
            word_size, vector_size, hidden_size, radius=radius, synonym_weight=synonym_weight
        )
        self.head = nn.Linear(2 * hidden_size, spec.class_count)
        self.lstm = BidirectionalLstm(vector_size, lstm_size) if lstm_size else None
        self.senses = SenseEmbedding(spec.senses, vector_size) if spec.senses else None
        self.dropout = FastDropout(dropout)

    def get_stored_weights(self) -> StoredWeights:
        weights: StoredWeights = {"embedding": self.embedding, "graph": self.graph}
        weights |= {"senses": self.senses} if self.senses else {}
        return weights | {"head": self.head} | ({"lstm": self.lstm} if self.lstm else {})

    def load_word_vectors(self, vectors: np.ndarray) -> None:
        super().load_word_vectors(vectors)
        if self.senses:
            assert self.spec.vocabulary
            self.senses.initialize_concepts(self.spec.vocabulary.words.keys, vectors)

    def preprocess_texts(self, texts: list[str]) -> list[np.ndarray]:
        """An unknown word is kept if it has a known synonym or a sense."""
        assert self.spec.vocabulary
        corpus = self.spec.vocabulary.tokenize(texts)
        node_ids = find_word_and_synonym_ids(self.spec, corpus.words.keys)
        if self.spec.senses:
            node_ids = np.hstack([node_ids, self.spec.senses.find_sense_ids(corpus.words.keys)])
        node_ids = node_ids[corpus.ids]
        is_kept = node_ids.any(axis=1)
        boundaries = compute_offsets(is_kept)[corpus.offsets[1:-1]]
        return [ids[: self.max_length] for ids in np.split(node_ids[is_kept], boundaries)]

    def forward(self, inputs: Sequence[np.ndarray]) -> NetworkOutput:
        padded_ids, padding_mask = pad(inputs)
        node_ids, mask = self.to_tensor(padded_ids), self.to_tensor(padding_mask)
        word_ids, synonym_ids = node_ids[..., 0], node_ids[..., 1:_FIRST_SENSE_COLUMN]
        is_known, synonym_mask = word_ids > 0, synonym_ids > 0
        if self.senses and self.training:
            is_dropped = torch.rand(mask.shape, device=self.device) < _WORD_DROPOUT
            is_known &= ~(is_dropped & (node_ids[..., _FIRST_SENSE_COLUMN] > 0))
        words = self.embedding((word_ids - 1).clamp(min=0)) * is_known[..., None]
        if self.senses:
            sense_ids = padded_ids.reshape(padding_mask.size, -1)[:, _FIRST_SENSE_COLUMN:]
            words = words + self.senses(sense_ids, self.embedding.weight).view_as(words)
        words = self.dropout(words)
        synonyms = self.dropout(self.embedding(synonym_ids[synonym_mask] - 1))
        if self.lstm:
            words = self.lstm(words, mask)
        pooled = pool_words(self.graph(words, mask, synonyms, synonym_mask), mask)
        return NetworkOutput(logits=self.head(self.dropout(pooled)), embeddings=pooled)


class WordNetBertGcn(WordLevelBert):
    """A synonym has no context, so its feature is the mean of its tokens' input embeddings."""

    def __init__(
        self,
        spec: NetworkSpec,
        *,
        max_length: int,
        hidden_size: int,
        radius: int,
        synonym_weight: float,
        dropout: float,
    ) -> None:
        super().__init__(spec, max_length=max_length)
        assert spec.vocabulary
        self.graph = SynonymGraphConvolution(
            self.encoder.token_width,
            self.encoder.model.get_input_embeddings().embedding_dim,
            hidden_size,
            radius=radius,
            synonym_weight=synonym_weight,
        )
        self.graph_head = nn.Linear(2 * hidden_size, spec.class_count)
        self.dropout = FastDropout(dropout)
        words = self.encoder.read(spec.vocabulary.words.strings, _MAX_SYNONYM_TOKENS)
        self.word_token_ids = [word.ids for word in words]

    def get_stored_weights(self) -> StoredWeights:
        return super().get_stored_weights() | {"graph": self.graph, "graph_head": self.graph_head}

    def find_node_ids(self, word_keys: np.ndarray) -> np.ndarray:
        return find_word_and_synonym_ids(self.spec, word_keys)

    def forward(self, inputs: Sequence[TokenizedText]) -> NetworkOutput:
        pooled, states = self.encode_words(inputs)
        node_ids, mask = self.pad_sequences([text.words for text in inputs])
        words = states.new_zeros(*mask.shape, states.shape[1])
        words = words.masked_scatter(mask[..., None], states)
        synonym_ids = node_ids[..., 1:]
        synonym_mask = synonym_ids > 0
        synonyms = self._embed_synonyms(synonym_ids[synonym_mask] - 1)
        graph_features = pool_words(self.graph(words, mask, synonyms, synonym_mask), mask)
        logits = self.graph_head(self.dropout(graph_features)) + self.apply_head(pooled)
        return NetworkOutput(logits=logits, embeddings=pooled)

    def _embed_synonyms(self, word_ids: Tensor) -> Tensor:
        # An empty first bag keeps the arrays valid for a batch without synonyms.
        bags = [np.empty(0, np.int64), *(self.word_token_ids[index] for index in word_ids.tolist())]
        token_ids, offsets = map(self.to_tensor, flatten_sequences(bags))
        embeddings = self.encoder.model.get_input_embeddings().weight.detach()
        means = functional.embedding_bag(token_ids, embeddings, offsets[:-1])[1:]
        return functional.layer_norm(means, embeddings.shape[1:])
