"""HGAT (Hu et al. 2019): two layers of dual attention over a heterogeneous graph.

    H = ReLU(DualAttention(Â, X W1))        Z = DualAttention(Â, H W2_type) + b

`DualAttention` has the equations of the node level and the type level. Each node type has its own
attention and its own W2.

Ours: the graph is TextGCN's, of words and documents, in place of topics and entities. Words are
one-hot, and a document's feature is its unit TF-IDF. Word-word edges are most of the graph, and
get node-level attention only on request. HGCNLA extends this network and shares its saved
format, so label nodes and prototypes are declared here; in HGAT they have no edges.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from textweave.graph.normalization import DocumentEdges, NormalizedGraph
from textweave.linalg.csr import CsrMatrix
from textweave.nn.layers import DualAttention, FastDropout, SparseAdjacency
from textweave.nn.layers.attention import EdgeAttention
from textweave.nn.network import NetworkOutput, TargetTensors
from textweave.nn.networks.corpus_graph import (
    CorpusGraphNetwork,
    DocumentBlocks,
    FullGraphTraining,
    compute_document_edges,
)
from textweave.nn.operations import create_glorot_parameter
from textweave.nn.spec import NetworkSpec
from textweave.nn.weights import StoredWeights


class NodeStates(NamedTuple):
    """A matrix for each node type. Attention and W2 index the types in this order."""

    documents: Tensor
    words: Tensor
    labels: Tensor


class DocumentAdjacency(NamedTuple):
    """The edges into some documents, by source type."""

    documents: SparseAdjacency  # Columns: the candidate neighbors, then these documents
    words: SparseAdjacency
    labels: SparseAdjacency | None = None


class GraphOutput(NamedTuple):
    hidden: NodeStates  # H
    messages: NodeStates  # H W2
    logits: Tensor  # Z of the documents
    type_weights: Tensor  # The documents' alpha in the first layer


def create_self_loops(edges: DocumentEdges, first_column: int = 0) -> CsrMatrix:
    document_count = len(edges.self_loop_weights)
    return CsrMatrix(
        indptr=np.arange(document_count + 1),
        indices=first_column + np.arange(document_count, dtype=np.int32),
        data=edges.self_loop_weights[:, 0],
    )


class Hgat(CorpusGraphNetwork[tuple[DocumentBlocks, DocumentAdjacency]]):
    # What a new text receives in each layer, frozen after each epoch
    prototype_inputs: Tensor
    prototype_messages: Tensor
    word_messages: Tensor

    def __init__(
        self,
        spec: NetworkSpec,
        *,
        hidden_size: int,
        dropout: float,
        gamma: float,
        type_attention: bool,
        feature_scale: float,
        label_nodes: bool = False,
    ) -> None:
        super().__init__(spec)
        class_count = spec.class_count
        self.feature_scale = feature_scale
        self.label_nodes = label_nodes
        self.word_inputs = create_glorot_parameter(spec.vocabulary_size, hidden_size)
        self.label_inputs = create_glorot_parameter(class_count, hidden_size)
        initial_second = create_glorot_parameter(hidden_size, class_count).detach()
        self.second = nn.ParameterList([initial_second.clone() for _ in NodeStates._fields])
        self.bias = nn.Parameter(torch.zeros(class_count))
        self.dropout = FastDropout(dropout)

        def create_attention(size: int, type_count: int = 2) -> DualAttention:
            return DualAttention(size, type_count, gamma=gamma, type_attention=type_attention)

        layer_sizes = hidden_size, class_count
        self.document_attention = nn.ModuleList(
            create_attention(size, 3 if label_nodes else 2) for size in layer_sizes
        )
        self.label_attention = nn.ModuleList(map(create_attention, layer_sizes))
        self.word_attention = create_attention(hidden_size)
        prototype_count = spec.matrix.row_count if spec.matrix else 0
        self.register_buffer("prototype_inputs", torch.zeros(prototype_count, hidden_size))
        self.register_buffer("prototype_messages", torch.zeros(prototype_count, class_count))
        self.register_buffer("word_messages", torch.zeros(spec.vocabulary_size, class_count))

    def get_stored_weights(self) -> StoredWeights:
        return {
            "word_inputs": self.word_inputs,
            "label_inputs": self.label_inputs,
            "bias": self.bias,
            "document_inputs": self.prototype_inputs,
            "document_outputs": self.prototype_messages,
            "word_outputs": self.word_messages,
            "second": self.second,
            "document_attention": self.document_attention,
            "label_attention": self.label_attention,
            "word_attention": self.word_attention,
        }

    def get_shared_parameters(self) -> list[nn.Parameter]:
        layers = self.document_attention, self.label_attention, self.word_attention
        return [parameter for layer in layers for parameter in layer.parameters()]

    def prepare_documents(self, edges: DocumentEdges) -> tuple[DocumentBlocks, DocumentAdjacency]:
        blocks = self.create_blocks(edges)
        return blocks, self.link_documents(edges, blocks.words, in_graph=False)

    def classify_documents(
        self, documents: tuple[DocumentBlocks, DocumentAdjacency]
    ) -> NetworkOutput:
        blocks, adjacency = documents
        document_second, _, label_second = self.second
        first_messages = NodeStates(
            documents=self.prototype_inputs, words=self.word_inputs, labels=self.label_inputs
        )
        second_messages = NodeStates(
            documents=self.prototype_messages,
            words=self.word_messages,
            labels=self.label_inputs @ label_second,
        )
        features = self.embed_documents(blocks.unit_features)
        hidden = self.attend_documents(0, features, adjacency, first_messages)[0].relu()
        logits = self.attend_documents(1, hidden @ document_second, adjacency, second_messages)[0]
        return NetworkOutput(logits=logits + self.bias, embeddings=hidden)

    def link_documents(
        self, edges: DocumentEdges, words: SparseAdjacency, *, in_graph: bool
    ) -> DocumentAdjacency:
        """`in_graph` is true for the training graph's documents, and false for new texts."""
        self_loops = SparseAdjacency(
            create_self_loops(edges), len(edges.self_loop_weights), self.device
        )
        return DocumentAdjacency(documents=self_loops, words=words)

    def embed_documents(self, unit_features: SparseAdjacency) -> Tensor:
        """The documents' rows of X W1."""
        return self.feature_scale * (unit_features @ self.word_inputs)

    def attend_documents(
        self, layer: int, targets: Tensor, adjacency: DocumentAdjacency, sources: NodeStates
    ) -> tuple[Tensor, Tensor]:
        """One layer's output and type weights, for documents whose own messages are `targets`."""
        blocks = self.list_blocks(targets, adjacency, sources)
        return self.document_attention[layer](targets, blocks)

    @torch.no_grad()
    def compute_attention(self, inputs: Sequence[np.ndarray]) -> tuple[list[EdgeAttention], Tensor]:
        """The edges of each type, and the type weights, in the first layer of `forward`."""
        blocks, adjacency = self.prepare_documents(compute_document_edges(self.spec, inputs))
        features = self.embed_documents(blocks.unit_features)
        sources = NodeStates(
            documents=self.prototype_inputs, words=self.word_inputs, labels=self.label_inputs
        )
        layer = self.document_attention[0]
        assert isinstance(layer, DualAttention)
        return layer.compute_edge_attention(
            features, self.list_blocks(features, adjacency, sources)
        )

    def list_blocks(
        self, targets: Tensor, adjacency: DocumentAdjacency, sources: NodeStates
    ) -> list[tuple[SparseAdjacency, Tensor]]:
        """Each source type's adjacency and messages."""
        candidates = sources.documents[: adjacency.documents.column_count - len(targets)]
        blocks = [
            (adjacency.documents, torch.cat([candidates, targets])),
            (adjacency.words, sources.words),
        ]
        if adjacency.labels:
            blocks.append((adjacency.labels, sources.labels))
        return blocks

    def transform_hidden(self, hidden: NodeStates) -> NodeStates:
        """The second layer's messages H W2, after dropout."""
        return NodeStates._make(
            self.dropout(states) @ weight
            for states, weight in zip(hidden, self.second, strict=True)
        )


class HgatTraining(FullGraphTraining):
    network: Hgat

    def __init__(
        self,
        network: Hgat,
        graph: NormalizedGraph,
        targets: TargetTensors,
        *,
        learning_rate: float,
        word_word_attention: bool,
    ) -> None:
        super().__init__(network, graph, targets, learning_rate=learning_rate)
        self.word_word_attention = word_word_attention
        self.adjacency = network.link_documents(
            graph.documents, self.documents.words, in_graph=True
        )

    def compute_first_layer(self) -> tuple[Tensor, Tensor]:
        """The words' message from words, and the documents' X W1."""
        network, words = self.network, self.network.word_inputs
        features = network.embed_documents(self.documents.unit_features)
        if not self.word_word_attention:
            return self.word_word @ words, features
        return network.word_attention.attend_nodes(0, words, self.word_word, words), features

    def attend_words(self, from_words: Tensor, document_messages: Tensor) -> Tensor:
        """The words' first layer, given its word-word message."""
        attention = self.network.word_attention
        from_documents = attention.attend_nodes(
            1, self.network.word_inputs, self.documents.words.transpose(), document_messages
        )
        return attention.attend_types([from_words, from_documents])[0]

    def forward(self, from_words: Tensor, features: Tensor) -> GraphOutput:
        network, adjacency = self.network, self.adjacency
        inputs = NodeStates(
            documents=features, words=network.word_inputs, labels=network.label_inputs
        )
        words = self.attend_words(from_words, features)
        documents, type_weights = network.attend_documents(0, features, adjacency, inputs)
        hidden = NodeStates(
            documents=documents.relu(), words=words.relu(), labels=inputs.labels.relu()
        )
        messages = network.transform_hidden(hidden)
        logits = network.attend_documents(1, messages.documents, adjacency, messages)[0]
        return GraphOutput(
            hidden=hidden,
            messages=messages,
            logits=logits + network.bias,
            type_weights=type_weights,
        )

    def compute_loss(self, batch: np.random.Generator) -> Tensor:
        logits = self(*self.pop_first_layer()).logits
        return self.targets.compute_cross_entropy(logits[: self.targets.row_count])

    def finish_epoch(self) -> None:
        first_layer = self.cache_first_layer()
        with torch.no_grad():
            output = self(*first_layer)
            self.freeze_messages(output.messages)
        mean_weights = zip(NodeStates._fields, output.type_weights.mean(0).tolist(), strict=False)
        self.epoch_metrics = {f"attention_to_{name}": weight for name, weight in mean_weights}

    def freeze_messages(self, messages: NodeStates) -> None:
        self.network.word_messages = messages.words

    def compute_transductive_logits(self) -> Tensor:
        return self(*self.compute_first_layer()).logits
