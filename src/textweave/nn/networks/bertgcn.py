"""BertGCN (Lin et al. 2021): a GCN over the corpus graph, interpolated with the encoder's head.

    X_d = c_d,  X_w = 0        c_d: the encoder's vector of document d
    G = Â ELU(Â X W0) W1 + b
    P = m softmax(G_d) + (1 - m) softmax(c_d Wc)        L = -log P

A memory bank holds every c_d. A step refreshes the rows of its batch, and an epoch all of them.

Ours: a step transforms only the words that its batch contains, which gives the same loss and
gradient as the whole graph. A new text receives the words' frozen messages.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from textweave.graph.normalization import DocumentEdges, NormalizedGraph
from textweave.linalg.csr import CsrMatrix
from textweave.nn.batching import create_token_batches, get_lengths, split_corpus
from textweave.nn.encoders.encoder import TokenizedText
from textweave.nn.layers import FastDropout, LayerMixing, SparseAdjacency
from textweave.nn.network import NetworkOutput, TargetTensors
from textweave.nn.networks.bert import Bert, EncoderTraining
from textweave.nn.networks.corpus_graph import compute_document_edges
from textweave.nn.operations import mix_logits
from textweave.nn.spec import NetworkSpec
from textweave.nn.weights import StoredWeights
from textweave.runtime.progress import report_progress

_CPU_BATCH_TOKENS = 4096
_ACCELERATOR_BATCH_TOKENS = 32_768


class BertGcn(Bert):
    """`graph_weight` is m. BGF overrides the methods from `create_layers` on."""

    word_messages: Tensor  # What the words send in the second layer, frozen after each epoch

    def __init__(
        self,
        spec: NetworkSpec,
        *,
        max_length: int,
        hidden_size: int,
        dropout: float,
        graph_weight: float,
    ) -> None:
        super().__init__(spec, max_length=max_length)
        self.graph_weight = graph_weight
        self.dropout = FastDropout(dropout)
        self.bias = nn.Parameter(torch.zeros(spec.class_count))
        self.register_buffer("word_messages", torch.zeros(spec.vocabulary_size, spec.class_count))
        self.create_layers(hidden_size)

    def get_stored_weights(self) -> StoredWeights:
        return super().get_stored_weights() | {
            "layer_scores": self.layer_mixing.scores,
            "bias": self.bias,
            "word_outputs": self.word_messages,
            "first": self.first,
            "second": self.second,
        }

    def preprocess_texts(self, texts: list[str]) -> list[TokenizedText]:
        assert self.spec.vocabulary
        inputs = super().preprocess_texts(texts)
        word_ids = split_corpus(self.spec.vocabulary.encode(texts))
        for text, text_word_ids in zip(inputs, word_ids, strict=True):
            text.words = text_word_ids
        return inputs

    def forward(self, inputs: Sequence[TokenizedText]) -> NetworkOutput:
        edges = compute_document_edges(self.spec, [text.words for text in inputs])
        return self.classify_documents(edges, self.layer_mixing(self.encode_layers(inputs)))

    def classify_documents(self, edges: DocumentEdges, contexts: Tensor) -> NetworkOutput:
        """The output for documents with vectors c, from the words' frozen messages."""
        raw_features = self.concatenate_features(contexts, self.to_adjacency(edges.l2_normalized))
        from_words = self.to_adjacency(edges.doc_word) @ self.word_messages
        logits = self.compute_logits(
            contexts, raw_features, self.to_tensor(edges.self_loop_weights), from_words
        )
        return NetworkOutput(logits=logits, embeddings=contexts / self.input_scale)

    def compute_logits(
        self, contexts: Tensor, raw_features: Tensor, self_loops: Tensor, from_words: Tensor
    ) -> Tensor:
        """The logits of P. Words have zero features, so a document's Â X is its self-loop term."""
        features = self.fuse_features(raw_features)
        messages = self.compute_messages(self_loops * features, features)
        graph_logits = from_words + self_loops * messages + self.bias
        head_logits = self.head(self.head_dropout(contexts))
        return mix_logits(
            graph_logits, head_logits, self.graph_weight, multilabel=self.spec.multilabel
        )

    def compute_hidden(self, aggregated: Tensor) -> Tensor:
        """ELU(Â X W0) after dropout, from Â X."""
        return self.dropout(functional.elu(self.first(aggregated)))

    def encode_layers(self, inputs: Sequence[TokenizedText], low_precision: bool = False) -> Tensor:
        """The pooled vectors that `layer_mixing` takes: (texts, layers, features)."""
        all_layers = len(self.layer_mixing.scores) > 1
        return self.input_scale * self.encoder(inputs, all_layers, low_precision).pooled

    def to_adjacency(self, document_word: CsrMatrix) -> SparseAdjacency:
        return SparseAdjacency(document_word, self.spec.vocabulary_size, self.device)

    def create_layers(self, hidden_size: int) -> None:
        self.layer_mixing = LayerMixing(1)  # The last layer alone
        self.first = nn.Linear(self.encoder.width, hidden_size, bias=False)
        self.second = nn.Linear(hidden_size, self.spec.class_count, bias=False)

    def concatenate_features(self, contexts: Tensor, term_weights: SparseAdjacency) -> Tensor:
        """The documents' raw features."""
        return contexts

    def fuse_features(self, raw_features: Tensor) -> Tensor:
        """X from raw features. It is linear, so it commutes with aggregation."""
        return raw_features

    def compute_messages(self, aggregated: Tensor, features: Tensor | None = None) -> Tensor:
        """The second layer's messages, from Â X and X. `features` is None for words."""
        return self.second(self.compute_hidden(aggregated))


class MemoryBankTraining(EncoderTraining):
    """`texts` are the graph's documents. Without `fine_tune`, each is encoded once and cached."""

    network: BertGcn
    bank: Tensor
    encoder_rate_factor = 1 / 3  # The encoder was already fine-tuned alone.

    def __init__(
        self,
        network: BertGcn,
        texts: list[str],
        targets: TargetTensors,
        graph: NormalizedGraph,
        *,
        batch_size: int,
        encoder_learning_rate: float,
        fine_tune: bool,
    ) -> None:
        super().__init__(
            network,
            texts,
            targets,
            batch_size=batch_size,
            encoder_learning_rate=encoder_learning_rate,
        )
        self.fine_tune = fine_tune
        self.edges = graph.documents
        document_word = self.edges.doc_word.to_scipy(network.spec.vocabulary_size)
        self.word_document_matrix = CsrMatrix.from_scipy(document_word.T)
        self.word_document = SparseAdjacency(self.word_document_matrix, len(texts), network.device)
        self.self_loop_weights = network.to_tensor(self.edges.self_loop_weights)
        self.term_weights = network.to_adjacency(self.edges.l2_normalized)
        self.register_buffer("bank", torch.zeros(len(texts), network.encoder.width))
        self._cached_layers: Tensor | None = None

    def start_training(self) -> None:
        self.finish_epoch()

    def compute_loss(self, batch: np.ndarray) -> Tensor:
        network, rows = self.network, self.network.to_tensor(batch)
        if self.fine_tune:
            layers = network.encode_layers([self.inputs[row] for row in batch.tolist()])
        else:
            layers = self._encode_graph()[rows]
        contexts = network.layer_mixing(layers)
        self.bank[rows] = contexts.detach()
        raw_features = network.concatenate_features(self.bank, self.term_weights)
        # The bank has no gradient, so the batch's rows are added again as zeros that have one.
        extra_size = raw_features.shape[1] - contexts.shape[1]
        gradient_path = functional.pad(contexts - contexts.detach(), (0, extra_size))

        batch_edges = self.edges.doc_word.take(batch)
        word_ids, columns = np.unique(batch_edges.indices, return_inverse=True)
        batch_edges = batch_edges._replace(indices=columns.astype(np.int32))
        batch_word = network.to_tensor(batch_edges.to_scipy(len(word_ids)).toarray())
        aggregated = self._aggregate_words(word_ids, raw_features) + batch_word.T @ gradient_path
        from_words = batch_word @ network.compute_messages(network.fuse_features(aggregated))
        logits = network.compute_logits(
            contexts, raw_features[rows] + gradient_path, self.self_loop_weights[rows], from_words
        )
        return self.targets.take(batch).compute_cross_entropy(logits)

    @torch.no_grad()
    def finish_epoch(self) -> None:
        network = self.network
        self.bank = network.layer_mixing(self._encode_graph())
        aggregated = self.word_document @ network.concatenate_features(self.bank, self.term_weights)
        network.word_messages = network.compute_messages(network.fuse_features(aggregated))

    def compute_transductive_logits(self) -> Tensor:
        return self.network.classify_documents(self.edges, self.bank).logits

    def create_validator(self, texts: list[str]) -> Callable[[], np.ndarray]:
        if self.fine_tune:
            return super().create_validator(texts)
        network, inputs = self.network, self.network.preprocess_texts(texts)
        edges = compute_document_edges(network.spec, [text.words for text in inputs])
        layers = self._encode_texts(inputs)

        def compute_logits() -> np.ndarray:
            output = network.classify_documents(edges, network.layer_mixing(layers))
            return output.logits.detach().cpu().numpy()

        return compute_logits

    def _aggregate_words(self, word_ids: np.ndarray, raw_features: Tensor) -> Tensor:
        """The rows `word_ids` of Â X. An accelerator computes all rows, to avoid a copy."""
        if raw_features.is_cpu:
            submatrix = self.word_document_matrix.take(word_ids)
            return SparseAdjacency(submatrix, len(raw_features)) @ raw_features
        return (self.word_document @ raw_features)[self.network.to_tensor(word_ids)]

    def _encode_graph(self) -> Tensor:
        if self.fine_tune:
            return self._encode_texts(self.inputs)
        if self._cached_layers is None:
            self._cached_layers = self._encode_texts(self.inputs)
        return self._cached_layers

    @torch.no_grad()
    def _encode_texts(self, inputs: Sequence[TokenizedText]) -> Tensor:
        self.network.encoder.eval()
        max_tokens = _CPU_BATCH_TOKENS if self.bank.is_cpu else _ACCELERATOR_BATCH_TOKENS
        batches, layers = create_token_batches(get_lengths(inputs), max_tokens), []
        for batch_index, rows in enumerate(batches):
            report_progress("Encoding the graph's texts", batch_index, len(batches))
            batch = [inputs[row] for row in rows]
            layers.append(self.network.encode_layers(batch, low_precision=True))
        return torch.cat(layers)[np.argsort(np.concatenate(batches))]
