"""Text-Level GNN (Huang et al. 2019) and Text-Level-BertGCN: one graph for each text.

    r'_n = (1 - η_n) max_a(e_an r_a) + η_n r_n        a: the words within `radius` of n
    z = ReLU(Σ_n r'_n / sqrt(length)) W + b

Ours: a node for each position, and the division by sqrt(length). All of Text-Level-BertGCN's
equations are ours. r_n is the encoder's unit state of word n, and z_c is the encoder's logits.

    P = m softmax(z) + (1 - m) softmax(z_c)        L = m CE(z) + (1 - m) CE(z_c)
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from textweave.nn.batching import flatten_sequences
from textweave.nn.device import copy_to_device
from textweave.nn.layers import FastDropout, TextLevelMessagePassing
from textweave.nn.network import NetworkOutput, TargetTensors, WordVectorNetwork
from textweave.nn.networks.bert import WordLevelBert
from textweave.nn.operations import mix_logits
from textweave.nn.spec import NetworkSpec
from textweave.nn.weights import StoredModule, StoredWeights
from textweave.text.ngrams import hash_neighbor_pairs, list_window_offsets

if TYPE_CHECKING:
    from textweave.nn.encoders.encoder import TokenizedText


class TextLevelGraph(StoredModule):
    """Node `vocabulary_size` stands for all unknown words, and edge 0 for all rare pairs."""

    def __init__(self, spec: NetworkSpec, state_size: int, *, radius: int, dropout: float) -> None:
        super().__init__()
        self.spec = spec
        self.message_passing = TextLevelMessagePassing(
            spec.vocabulary_size + 1, len(spec.pair_keys) + 1, list_window_offsets(radius)
        )
        self.dropout = FastDropout(dropout)
        self.head = nn.Linear(state_size, spec.class_count)

    def get_stored_weights(self) -> StoredWeights:
        layer = self.message_passing
        return {"edges": layer.edge_weights, "gates": layer.gate_logits, "head": self.head}

    def forward(self, node_ids: Sequence[np.ndarray], states: Tensor) -> NetworkOutput:
        """`node_ids` has an array for each text, and `states` a row for each of their words."""

        def to_tensor(array: np.ndarray) -> Tensor:
            return copy_to_device(array, states.device)

        ids, offsets = flatten_sequences(node_ids)
        pair_keys = hash_neighbor_pairs(ids, offsets, self.message_passing.offsets)
        edge_ids = self.spec.pair_index.find(pair_keys.ravel()).reshape(pair_keys.shape) + 1
        updated = self.message_passing(
            states, to_tensor(ids), to_tensor(edge_ids), to_tensor(pair_keys > 0)
        )
        boundaries = to_tensor(offsets)
        sums = torch.segment_reduce(updated, "sum", offsets=boundaries, initial=0)
        pooled = sums / boundaries.diff().clamp(min=1).sqrt()[:, None]
        return NetworkOutput(logits=self.head(self.dropout(pooled).relu()), embeddings=pooled)


class TextLevelGnn(WordVectorNetwork):
    def __init__(self, spec: NetworkSpec, *, max_length: int, radius: int, dropout: float) -> None:
        super().__init__(spec, max_length)
        self.input_dropout = FastDropout(dropout / 2)
        self.graph = TextLevelGraph(spec, spec.embedding_size, radius=radius, dropout=dropout)

    def get_stored_weights(self) -> StoredWeights:
        return {"embedding": self.embedding, "graph": self.graph}

    def forward(self, inputs: Sequence[np.ndarray]) -> NetworkOutput:
        vectors = self.embedding(self.to_tensor(np.concatenate(inputs)))
        return self.graph(inputs, self.input_dropout(vectors))


class TextLevelBertGcn(WordLevelBert):
    """`graph_weight` is m."""

    def __init__(
        self,
        spec: NetworkSpec,
        *,
        max_length: int,
        radius: int,
        dropout: float,
        graph_weight: float,
    ) -> None:
        super().__init__(spec, max_length=max_length)
        self.graph_weight = graph_weight
        self.graph = TextLevelGraph(spec, self.encoder.token_width, radius=radius, dropout=dropout)

    def get_stored_weights(self) -> StoredWeights:
        return super().get_stored_weights() | {"graph": self.graph}

    def find_node_ids(self, word_keys: np.ndarray) -> np.ndarray:
        assert self.spec.vocabulary
        word_ids = self.spec.vocabulary.index.find(word_keys).astype(np.int64)
        return np.where(word_ids < 0, self.spec.vocabulary_size, word_ids)

    def forward(self, inputs: Sequence[TokenizedText]) -> NetworkOutput:
        graph_logits, head_logits, pooled = self._run_branches(inputs)
        logits = mix_logits(
            graph_logits, head_logits, self.graph_weight, multilabel=self.spec.multilabel
        )
        return NetworkOutput(logits=logits, embeddings=pooled)

    def compute_loss(self, inputs: Sequence[TokenizedText], targets: TargetTensors) -> Tensor:
        graph_logits, head_logits, _ = self._run_branches(inputs)
        graph_loss = targets.compute_cross_entropy(graph_logits)
        head_loss = targets.compute_cross_entropy(head_logits)
        return self.graph_weight * graph_loss + (1 - self.graph_weight) * head_loss

    def _run_branches(self, inputs: Sequence[TokenizedText]) -> tuple[Tensor, Tensor, Tensor]:
        """z, z_c and the pooled vectors."""
        pooled, states = self.encode_words(inputs)
        output = self.graph([text.words for text in inputs], nn.functional.normalize(states, dim=1))
        return output.logits, self.apply_head(pooled), pooled
