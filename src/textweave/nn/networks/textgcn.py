"""TextGCN (Yao et al. 2019) and InducT-GCN (Wang, Han and Poon 2022).

    H = ReLU(Â X W1 + b1)        Z = Â H W2 + b2

Words are one-hot. In TextGCN documents are one-hot too, so a new text has a zero feature. In
InducT-GCN a document's feature is x = e / token count, where e is its edge weights. For a new text,
with degree δ = 1 + Σe, edges a_w = e_w / sqrt(δ δ_w) and the words' frozen states H:

    h = ReLU(a W1 + x W1 / δ + b1)        z = (a H + h / δ) W2 + b2

Ours: the biases; edge dropout; TextGCN's rule for new texts; and the normalization at prediction,
with which InducT-GCN gives a training text exactly its logits in the graph.
"""

import torch
from torch import Tensor, nn

from textweave.graph.normalization import DocumentEdges, NormalizedGraph
from textweave.nn.layers import FastDropout, GraphConvolution
from textweave.nn.network import NetworkOutput, TargetTensors
from textweave.nn.networks.corpus_graph import (
    CorpusGraphNetwork,
    DocumentBlocks,
    FullGraphTraining,
)
from textweave.nn.operations import create_glorot_parameter
from textweave.nn.spec import NetworkSpec
from textweave.nn.weights import StoredWeights


class TextGcn(CorpusGraphNetwork[DocumentBlocks]):
    """InducT-GCN if `inductive`."""

    word_messages: Tensor  # H W2 for the words, frozen after each epoch

    def __init__(
        self,
        spec: NetworkSpec,
        *,
        hidden_size: int,
        dropout: float,
        edge_dropout: float,
        inductive: bool,
    ) -> None:
        super().__init__(spec)
        self.inductive = inductive
        self.first = GraphConvolution(spec.vocabulary_size, hidden_size)
        self.second = GraphConvolution(hidden_size, spec.class_count)
        self.dropout = FastDropout(dropout)
        self.edge_dropout = FastDropout(edge_dropout)
        self.register_buffer("word_messages", torch.zeros(spec.vocabulary_size, spec.class_count))

    def get_stored_weights(self) -> StoredWeights:
        return {
            "word_inputs": self.first.weight,
            "second": self.second.weight,
            "first_bias": self.first.bias,
            "second_bias": self.second.bias,
            "word_outputs": self.word_messages,
        }

    def get_shared_parameters(self) -> list[nn.Parameter]:
        return [self.first.bias]

    def prepare_documents(self, edges: DocumentEdges) -> DocumentBlocks:
        return self.create_blocks(edges)

    def classify_documents(self, documents: DocumentBlocks) -> NetworkOutput:
        messages = self.first.transform(documents.mean_features) if self.inductive else None
        hidden = self.compute_hidden(documents, messages)
        logits = self.compute_logits(documents, self.word_messages, hidden)
        return NetworkOutput(logits=logits, embeddings=hidden)

    def compute_hidden(self, documents: DocumentBlocks, messages: Tensor | None) -> Tensor:
        """The documents' rows of H. `messages` is their rows of X W1, or None for zeros."""
        if messages is None:
            return self.first(documents.words).relu_()
        return self.first.aggregate(
            (documents.words, self.first.weight), (documents.self_loops, messages)
        ).relu_()

    def compute_logits(
        self, documents: DocumentBlocks, word_messages: Tensor, hidden: Tensor
    ) -> Tensor:
        """The documents' rows of Z."""
        from_words = documents.words.matmul(
            word_messages, self.edge_dropout(documents.words.weights)
        )
        return from_words + self.second(documents.self_loops, hidden)


class TextGcnTraining(FullGraphTraining):
    network: TextGcn

    def __init__(
        self,
        network: TextGcn,
        graph: NormalizedGraph,
        targets: TargetTensors,
        *,
        learning_rate: float,
    ) -> None:
        super().__init__(network, graph, targets, learning_rate=learning_rate)
        if not network.inductive:
            # The one-hot documents' rows of W1, which no new text uses
            self.document_weight = create_glorot_parameter(
                graph.documents.doc_word.row_count, len(network.first.bias)
            )

    def compute_first_layer(self) -> tuple[Tensor, Tensor]:
        """H for words and for documents."""
        network, documents = self.network, self.documents
        if network.inductive:
            document_messages = network.first.transform(documents.mean_features)
        else:
            document_messages = self.document_weight
        hidden_words = network.first.aggregate(
            (self.word_word, network.first.weight), (documents.words.transpose(), document_messages)
        )
        return hidden_words.relu_(), network.compute_hidden(documents, document_messages)

    def forward(self, hidden_words: Tensor, hidden_documents: Tensor) -> Tensor:
        """Z, for the documents alone."""
        network = self.network
        word_messages = network.second.transform(network.dropout(hidden_words))
        return network.compute_logits(
            self.documents, word_messages, network.dropout(hidden_documents)
        )

    def compute_loss(self, batch: object) -> Tensor:
        logits = self(*self.pop_first_layer())
        return self.targets.compute_cross_entropy(logits[: self.targets.row_count])

    def finish_epoch(self) -> None:
        hidden_words, _ = self.cache_first_layer()
        with torch.no_grad():
            self.network.word_messages = self.network.second.transform(hidden_words)

    def compute_transductive_logits(self) -> Tensor:
        return self(*self.compute_first_layer())
