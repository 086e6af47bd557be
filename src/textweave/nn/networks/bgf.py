"""BGF (Wang and Chen 2024): BertGCN with three additions. The equations are ours.

    c_d = Σ_l softmax(s)_l pooled_d(l)                   multilayer integration
    X_d = [c_d || t_d] Wf,  X_w = 0                      linear fusion
    G = Â [ELU(Â X W0) || X] W1 + b                      multilayer integration
    P = m softmax(G_d) + (1 - m) softmax(c_d Wc)         interactive output

t_d is the sum of learned word vectors, weighted by the document's unit TF-IDF. Without `fusion` and
`multilayer` this is BertGCN, and it is trained by the same `MemoryBankTraining`.
"""

import torch
from torch import Tensor, nn

from textweave.nn.layers import LayerMixing, LinearFusion, SparseAdjacency
from textweave.nn.networks.bertgcn import BertGcn
from textweave.nn.spec import NetworkSpec
from textweave.nn.weights import StoredWeights


class Bgf(BertGcn):
    def __init__(
        self,
        spec: NetworkSpec,
        *,
        max_length: int,
        hidden_size: int,
        dropout: float,
        graph_weight: float,
        fusion: bool,
        multilayer: bool,
    ) -> None:
        # The base constructor calls `create_layers`, which reads these.
        self.has_fusion = fusion
        self.is_multilayer = multilayer
        super().__init__(
            spec,
            max_length=max_length,
            hidden_size=hidden_size,
            dropout=dropout,
            graph_weight=graph_weight,
        )

    def create_layers(self, hidden_size: int) -> None:
        spec, context_size = self.spec, self.encoder.width
        self.layer_mixing = LayerMixing(self.encoder.layers if self.is_multilayer else 1)
        if self.has_fusion:
            self.word_vectors = nn.Parameter(0.1 * torch.randn(spec.vocabulary_size, hidden_size))
            self.fusion = LinearFusion(context_size, hidden_size)
        self.first = nn.Linear(context_size, hidden_size, bias=False)
        second_size = hidden_size + context_size if self.is_multilayer else hidden_size
        self.second = nn.Linear(second_size, spec.class_count, bias=False)

    def get_stored_weights(self) -> StoredWeights:
        weights = super().get_stored_weights()
        if self.has_fusion:
            weights |= {"word_vectors": self.word_vectors, "fusion": self.fusion}
        return weights

    def concatenate_features(self, contexts: Tensor, term_weights: SparseAdjacency) -> Tensor:
        """[c || t]"""
        if not self.has_fusion:
            return contexts
        return torch.cat([contexts, term_weights @ self.word_vectors], 1)

    def fuse_features(self, raw_features: Tensor) -> Tensor:
        """X = [c || t] Wf"""
        return self.fusion(raw_features) if self.has_fusion else raw_features

    def compute_messages(self, aggregated: Tensor, features: Tensor | None = None) -> Tensor:
        """[ELU(Â X W0) || X] W1, as two products, since X is zero for words."""
        hidden = self.compute_hidden(aggregated)
        hidden_size = hidden.shape[1]
        messages = hidden @ self.second.weight[:, :hidden_size].T
        if features is None or not self.is_multilayer:
            return messages
        return messages + features @ self.second.weight[:, hidden_size:].T
