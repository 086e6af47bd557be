"""HGCNLA: HGAT's dual attention over word, document and label nodes. The equations are ours.

Edges: word-word, word-document, document-document (nearest by TF-IDF cosine), document-label, and
label-label (cosine of class centroids). Labels are one-hot.

    H = ReLU(DualAttention(Â, X W1))        Z = DualAttention(Â, H W2_type) + b
    L = CE(Z_d) + λ1 CE(cos(H_d, H_l) / τ) + λ2 CE(cos(Z_d, Z_l) / τ)      d: documents, l: labels

An edge from a document to its own label would leak the target. So each step samples visible rows,
which give the label edges, and takes every loss on the other rows. A visible row also relays its
label's vector to its words, from which a new text receives it.

Documents in the graph link to each other. A new text links to its nearest prototypes
(`graph/prototypes.py`), so a saved model holds no training row. In a version-1 model, each training
row is a prototype.

The model `hgcnla` adds a residual path to Z (`models/residual.py`).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor
from torch.nn.functional import normalize

from textweave.dataset.targets import Targets
from textweave.graph.doc_doc import find_exact_neighbors, normalize_row_sums
from textweave.graph.label_edges import build_label_edges
from textweave.graph.normalization import DocumentEdges, NormalizedGraph
from textweave.graph.prototypes import Prototypes
from textweave.linalg.csr import CsrMatrix
from textweave.nn.layers import SparseAdjacency
from textweave.nn.network import TargetTensors
from textweave.nn.networks.hgat import (
    DocumentAdjacency,
    GraphOutput,
    Hgat,
    HgatTraining,
    NodeStates,
    create_self_loops,
)
from textweave.nn.spec import NetworkSpec

_SPLIT_COUNT = 20  # Of the labeled rows into visible rows and targets


@dataclass(frozen=True, kw_only=True)
class LabelConfig:
    """How label nodes take part in training."""

    visible_fraction: float
    edge_weight: float  # Of a document's edge to its label
    relay_weight: float  # Of the label vector in a document's message to its words
    hidden_loss_weight: float  # λ1
    output_loss_weight: float  # λ2
    temperature: float  # τ


class LabelSplit(NamedTuple):
    """The label edges of the visible rows, and the other rows, on which the loss is taken."""

    document_label: SparseAdjacency
    label_document: SparseAdjacency
    label_label: SparseAdjacency
    target_rows: Tensor
    targets: TargetTensors


class Hgcnla(Hgat):
    def __init__(
        self,
        spec: NetworkSpec,
        *,
        hidden_size: int,
        dropout: float,
        gamma: float,
        type_attention: bool,
        feature_scale: float,
        label_nodes: bool,
        neighbor_count: int,
        neighbor_weight: float,
    ) -> None:
        super().__init__(
            spec,
            hidden_size=hidden_size,
            dropout=dropout,
            gamma=gamma,
            type_attention=type_attention,
            feature_scale=feature_scale,
            label_nodes=label_nodes,
        )
        self.neighbor_count = neighbor_count
        self.neighbor_weight = neighbor_weight

    def link_documents(
        self, edges: DocumentEdges, words: SparseAdjacency, *, in_graph: bool
    ) -> DocumentAdjacency:
        """Adds the nearest documents or prototypes, and a label block that has no edges yet."""
        spec, document_count = self.spec, len(edges.self_loop_weights)
        candidates = edges.l2_normalized if in_graph and self.neighbor_count else spec.matrix
        candidate_count = candidates.row_count if candidates else 0
        documents = create_self_loops(edges, first_column=candidate_count)
        if candidates:
            nearest = find_exact_neighbors(
                edges.l2_normalized, candidates, spec.vocabulary_size, self.neighbor_count, in_graph
            )
            documents = documents.append_entries(normalize_row_sums(nearest, self.neighbor_weight))
        labels = SparseAdjacency(CsrMatrix.empty(document_count), spec.class_count, self.device)
        return DocumentAdjacency(
            documents=SparseAdjacency(documents, candidate_count + document_count, self.device),
            words=words,
            labels=labels if self.label_nodes else None,
        )


class HgcnlaTraining(HgatTraining):
    """Without label nodes, the forward pass and the loss are HGAT's."""

    network: Hgcnla

    def __init__(
        self,
        network: Hgcnla,
        graph: NormalizedGraph,
        targets: TargetTensors,
        *,
        learning_rate: float,
        word_word_attention: bool,
        labels: Targets,
        prototypes: Prototypes | None,
        config: LabelConfig,
        seed: int,
    ) -> None:
        super().__init__(
            network,
            graph,
            targets,
            learning_rate=learning_rate,
            word_word_attention=word_word_attention,
        )
        self.labels = labels
        self.prototypes = prototypes
        self.config = config
        self.term_weights = graph.documents.l2_normalized
        if network.label_nodes:  # Built once, so that no step copies edges to the device
            self.all_visible = self.create_split(np.ones(len(labels), bool))
            masks = sample_visible_rows(len(labels), config.visible_fraction, seed)
            self.splits = list(map(self.create_split, masks))

    def forward(self, from_words: Tensor, features: Tensor) -> GraphOutput:
        if not self.network.label_nodes:
            return super().forward(from_words, features)
        return self.propagate_labels(from_words, features, self.all_visible)[0]

    def propagate_labels(
        self, from_words: Tensor, features: Tensor, split: LabelSplit
    ) -> tuple[GraphOutput, Tensor]:
        """The forward pass with the label edges of the visible rows, and the labels' Z."""
        network = self.network
        document_label, label_document, label_label, *_ = split
        adjacency = self.adjacency._replace(labels=document_label)

        def attend_labels(layer: int, sources: NodeStates) -> Tensor:
            blocks = [(label_label, sources.labels), (label_document, sources.documents)]
            return network.label_attention[layer](sources.labels, blocks)[0]

        inputs = NodeStates(
            documents=features, words=network.word_inputs, labels=network.label_inputs
        )
        relayed = features + self.config.relay_weight * (document_label @ inputs.labels)
        words = self.attend_words(from_words, relayed)
        documents, type_weights = network.attend_documents(0, features, adjacency, inputs)
        hidden = NodeStates(
            documents=documents.relu(), words=words.relu(), labels=attend_labels(0, inputs).relu()
        )
        messages = network.transform_hidden(hidden)
        logits = network.attend_documents(1, messages.documents, adjacency, messages)[0]
        output = GraphOutput(
            hidden=hidden,
            messages=messages,
            logits=logits + network.bias,
            type_weights=type_weights,
        )
        return output, attend_labels(1, messages)

    def compute_loss(self, batch: np.random.Generator) -> Tensor:
        if not self.network.label_nodes:
            return super().compute_loss(batch)
        config, split = self.config, self.splits[batch.integers(len(self.splits))]
        output, label_logits = self.propagate_labels(*self.pop_first_layer(), split)
        rows = split.target_rows
        cross_entropy = split.targets.compute_cross_entropy
        loss = cross_entropy(output.logits[rows])
        for weight, documents, labels in (
            (config.hidden_loss_weight, output.hidden.documents, output.hidden.labels),
            (config.output_loss_weight, output.logits, label_logits),
        ):
            if weight:
                cosines = normalize(documents[rows]) @ normalize(labels).T
                loss = loss + weight * cross_entropy(cosines / config.temperature)
        return loss

    def freeze_messages(self, messages: NodeStates) -> None:
        super().freeze_messages(messages)
        if self.prototypes:
            network = self.network
            # Not the members' mean input, which would encode the terms that were dropped
            network.prototype_inputs = network.embed_documents(
                SparseAdjacency(
                    self.prototypes.term_weights, network.spec.vocabulary_size, network.device
                )
            )
            members = network.to_tensor(self.prototypes.members)
            network.prototype_messages = messages.documents[members].mean(1)

    def create_split(self, is_visible: np.ndarray) -> LabelSplit:
        target_rows = np.flatnonzero(~is_visible)
        spec, device = self.network.spec, self.network.device
        edges = build_label_edges(self.labels, is_visible, self.term_weights, spec.vocabulary_size)
        # As in dropout, scaling keeps the expected message equal to that with all rows visible.
        scale = np.float32(self.config.edge_weight * len(is_visible) / max(1, is_visible.sum()))
        document_label = edges.doc_label._replace(data=edges.doc_label.data * scale)
        return LabelSplit(
            document_label=SparseAdjacency(document_label, spec.class_count, device),
            label_document=SparseAdjacency(edges.label_doc, self.term_weights.row_count, device),
            label_label=SparseAdjacency(edges.label_label, spec.class_count, device),
            target_rows=self.network.to_tensor(target_rows),
            targets=self.targets.take(target_rows),
        )


def sample_visible_rows(row_count: int, visible_fraction: float, seed: int) -> list[np.ndarray]:
    """Masks that rotate through a random order, so that each row is a target equally often."""
    visible_count = min(row_count - 1, round(visible_fraction * row_count))
    ranks = np.random.default_rng(seed).permutation(row_count)
    shifts = np.arange(_SPLIT_COUNT) * row_count // _SPLIT_COUNT
    return [(ranks + shift) % row_count < visible_count for shift in shifts]
