"""Attention over the neighbors of a node, and over the words of a text."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, normalize

from textweave.nn.layers.adjacency import SparseAdjacency
from textweave.nn.operations import MASKED_VALUE
from textweave.nn.weights import StoredModule, StoredWeights

_NEGATIVE_SLOPE = 0.2  # Of LeakyReLU, as in GAT
_PROJECTION_SIZE = 32  # Rows of U
_MAX_LOGIT = 30.0  # Keeps exp finite without a pass for each row's maximum


class EdgeAttention(NamedTuple):
    """One entry for each edge of a `DualAttention` block."""

    sources: Tensor  # u
    attention: Tensor | None  # p_vu; None if node-level attention is disabled
    weights: Tensor  # The coefficient of g_u in h_v


class DualAttention(StoredModule):
    """Node-level and type-level attention (Hu et al. 2019), for one type of target node.

    For target v and its neighbors u of type t, with features g:

        p_vu = softmax_u LeakyReLU(a1·g_v + a2·g_u)                         node level
        m_vt = Σ_u (gamma r_vt p_vu + (1 - gamma) Â_vu) g_u      r_vt = Σ_u Â_vu
        alpha_vt = softmax_t LeakyReLU(a·[U m_vt || U m_v0])                type level
        h_v  = type_count Σ_t alpha_vt m_vt

    Type 0 is the targets' own. g is (nodes, feature_size), h is (targets, feature_size) and alpha
    is (targets, type_count). The attention vectors start at zero, so alpha starts uniform.

    Parameters
    ----------
    feature_size : int
        Features of each node.
    type_count : int
        The number of neighbor types.
    gamma : float
        The fraction of an edge's weight that node-level attention sets; 0 disables that level.
    type_attention : bool
        If false, alpha is uniform. With `gamma=0` too, the layer computes Â g.
    """

    def __init__(
        self, feature_size: int, type_count: int, *, gamma: float = 0.1, type_attention: bool = True
    ) -> None:
        super().__init__()
        self.gamma = gamma
        self.type_attention = type_attention
        self.node_vectors = nn.Parameter(torch.zeros(type_count, 2, feature_size))
        self.projection = nn.Parameter(
            torch.randn(feature_size, _PROJECTION_SIZE) / feature_size**0.5
        )
        self.type_vectors = nn.Parameter(torch.zeros(type_count, 2, _PROJECTION_SIZE))

    def get_stored_weights(self) -> StoredWeights:
        return {
            "node_vectors": self.node_vectors,
            "projection": self.projection,
            "type_vectors": self.type_vectors,
        }

    def forward(
        self, targets: Tensor, blocks: Sequence[tuple[SparseAdjacency, Tensor]]
    ) -> tuple[Tensor, Tensor]:
        """h and alpha. `blocks` has each type's adjacency and source features."""
        return self.attend_types(
            [self.attend_nodes(index, targets, *block) for index, block in enumerate(blocks)]
        )

    def attend_nodes(
        self, type_index: int, targets: Tensor, adjacency: SparseAdjacency, sources: Tensor
    ) -> Tensor:
        """The message m_t from one type of neighbor."""
        if not self.gamma or not len(adjacency.weights):
            return adjacency @ sources
        scores = self._score_edges(type_index, targets, adjacency, sources)
        return adjacency.matmul(sources, self._mix_weights(scores, adjacency))

    def compute_edge_attention(
        self, targets: Tensor, blocks: Sequence[tuple[SparseAdjacency, Tensor]]
    ) -> tuple[list[EdgeAttention], Tensor]:
        """The edges of each block, and alpha, for the arguments of `forward`."""
        alpha, edges = self(targets, blocks)[1], []
        for index, (adjacency, sources) in enumerate(blocks):
            scores = self._score_edges(index, targets, adjacency, sources)
            rows = torch.repeat_interleave(adjacency.indptr.diff())
            edges.append(
                EdgeAttention(
                    sources=adjacency.indices,
                    attention=scores / adjacency.sum_rows(scores)[rows] if self.gamma else None,
                    weights=len(blocks) * alpha[rows, index] * self._mix_weights(scores, adjacency),
                )
            )
        return edges, alpha

    def _score_edges(
        self, type_index: int, targets: Tensor, adjacency: SparseAdjacency, sources: Tensor
    ) -> Tensor:
        """p before normalization."""
        target_vector, source_vector = self.node_vectors[type_index]
        logits = adjacency.sum_endpoints(targets @ target_vector, sources @ source_vector)
        return leaky_relu(logits, _NEGATIVE_SLOPE).clamp(-_MAX_LOGIT, _MAX_LOGIT).exp()

    def _mix_weights(self, scores: Tensor, adjacency: SparseAdjacency) -> Tensor:
        """gamma r p + (1 - gamma) Â."""
        row_weights = self.gamma * adjacency.sum_rows(adjacency.weights)
        row_scales = row_weights / (adjacency.sum_rows(scores) + 1e-20)
        zeros = scores.new_zeros(adjacency.column_count)
        attention = scores * adjacency.sum_endpoints(row_scales, zeros)
        return attention.add(adjacency.weights, alpha=1 - self.gamma)

    def attend_types(self, messages: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """h and alpha, from the message of each type."""
        own_message, type_count = messages[0], len(messages)
        if self.type_attention:
            directions = self.type_vectors @ self.projection.T
            logits = [
                message @ direction[0] + own_message @ direction[1]
                for message, direction in zip(messages, directions, strict=True)
            ]
            alpha = leaky_relu(torch.stack(logits, 1), _NEGATIVE_SLOPE).softmax(1)
        else:
            alpha = own_message.new_full((len(own_message), type_count), 1 / type_count)
        weights = type_count * alpha
        states = weights[:, :1] * own_message
        for index in range(1, type_count):
            states = states.addcmul(weights[:, index : index + 1], messages[index])
        return states, alpha


class LabelAttention(nn.Module):
    """Attention over words, from their similarity to label vectors (LEAM; Wang et al. 2018).

        β = softmax_n max_c ReLU(conv(cos(l_c, v_n)))

    v is (batch, length, feature_size). β and the mask of real words are (batch, length).

    Parameters
    ----------
    feature_size : int
        The size of word and label vectors.
    class_count : int
        The number of label vectors.
    radius : int
        Words on each side that the convolution covers.
    """

    def __init__(self, feature_size: int, class_count: int, radius: int) -> None:
        super().__init__()
        self.label_vectors = nn.Parameter(0.1 * torch.randn(class_count, feature_size))
        self.convolution = nn.Conv1d(class_count, class_count, 2 * radius + 1, padding=radius)

    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        unit_vectors = normalize(vectors, dim=2, eps=1e-6)
        cosines = normalize(self.label_vectors, dim=1) @ unit_vectors.transpose(1, 2)
        logits = self.convolution(cosines).relu().amax(1)
        return logits.masked_fill(~mask, MASKED_VALUE).softmax(1)
