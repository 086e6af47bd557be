"""What the networks over the corpus graph share.

Â is stored in blocks: word-word, document-word, and the documents' self-loops. After training, a
network keeps the messages that words send. A new text is a new node, which receives those messages
through the same layers and sends none.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from textweave.graph.normalization import DocumentEdges, NormalizedGraph, attach_documents
from textweave.nn.batching import flatten_sequences
from textweave.nn.layers import DiagonalAdjacency, SparseAdjacency
from textweave.nn.network import UNPADDED_BATCH_TOKENS, NetworkOutput, TargetTensors, WordNetwork
from textweave.nn.spec import NetworkSpec
from textweave.nn.training.module import ParameterGroup, TrainingModule

# Normalized edges keep the states small, so a parameter that shifts every node must change slowly.
_SHARED_LEARNING_RATE_FACTOR = 0.02


def compute_document_edges(spec: NetworkSpec, word_ids: Sequence[np.ndarray]) -> DocumentEdges:
    assert spec.word_weights
    return attach_documents(*flatten_sequences(word_ids), spec.word_weights)


class DocumentBlocks(NamedTuple):
    """Some documents' rows of Â, and their features, on a device. e is their edge weights."""

    words: SparseAdjacency
    self_loops: DiagonalAdjacency
    mean_features: SparseAdjacency  # e / token count
    unit_features: SparseAdjacency  # e / |e|

    @classmethod
    def from_edges(
        cls, edges: DocumentEdges, vocabulary_size: int, device: torch.device
    ) -> DocumentBlocks:
        return cls(
            words=SparseAdjacency(edges.doc_word, vocabulary_size, device),
            self_loops=DiagonalAdjacency(torch.from_numpy(edges.self_loop_weights).to(device)),
            mean_features=SparseAdjacency(edges.length_normalized, vocabulary_size, device),
            unit_features=SparseAdjacency(edges.l2_normalized, vocabulary_size, device),
        )


class CorpusGraphNetwork[DocumentsT = Any](WordNetwork):
    inference_batch_tokens = UNPADDED_BATCH_TOKENS

    @abstractmethod
    def get_shared_parameters(self) -> list[nn.Parameter]:
        """The parameters that shift every node alike, and so get a lower learning rate."""

    @abstractmethod
    def prepare_documents(self, edges: DocumentEdges) -> DocumentsT:
        """The new texts' tensors that do not depend on the weights, on the device."""

    @abstractmethod
    def classify_documents(self, documents: DocumentsT) -> NetworkOutput: ...

    def forward(self, inputs: Sequence[np.ndarray]) -> NetworkOutput:
        edges = compute_document_edges(self.spec, inputs)
        return self.classify_documents(self.prepare_documents(edges))

    def create_blocks(self, edges: DocumentEdges) -> DocumentBlocks:
        return DocumentBlocks.from_edges(edges, self.spec.vocabulary_size, self.device)


class FullGraphTraining(TrainingModule, ABC):
    """One step an epoch, over the whole graph, whose first documents are those of `targets`.

    The first layer's word-word product is most of the cost. It has no dropout, so the result that
    `finish_epoch` computes for validation is cached for the next step.
    """

    network: CorpusGraphNetwork

    def __init__(
        self,
        network: CorpusGraphNetwork,
        graph: NormalizedGraph,
        targets: TargetTensors,
        *,
        learning_rate: float,
    ) -> None:
        super().__init__(network.to(targets.labels.device))
        self.targets = targets
        self.learning_rate = learning_rate
        self.documents = network.create_blocks(graph.documents)
        self.word_word = SparseAdjacency(
            graph.word_word, network.spec.vocabulary_size, network.device, symmetric=True
        )
        self._cached_first_layer: tuple[Tensor, Tensor] | None = None

    def get_parameter_groups(self) -> list[ParameterGroup]:
        return self.split_parameters(
            self.network.get_shared_parameters(), _SHARED_LEARNING_RATE_FACTOR * self.learning_rate
        )

    def create_validator(self, texts: list[str]) -> Callable[[], np.ndarray]:
        network = self.network
        edges = compute_document_edges(network.spec, network.preprocess_texts(texts))
        documents = network.prepare_documents(edges)

        @torch.no_grad()
        def compute_logits() -> np.ndarray:
            return network.classify_documents(documents).logits.cpu().numpy()

        return compute_logits

    @abstractmethod
    def compute_first_layer(self) -> tuple[Tensor, Tensor]:
        """The deterministic part of the first layer, for words and for documents."""

    def cache_first_layer(self) -> tuple[Tensor, Tensor]:
        self._cached_first_layer = self.compute_first_layer()
        return self._cached_first_layer

    def pop_first_layer(self) -> tuple[Tensor, Tensor]:
        cached, self._cached_first_layer = self._cached_first_layer, None
        return cached or self.compute_first_layer()
