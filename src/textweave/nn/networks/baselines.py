"""The neural baselines: fastText, TextCNN, BiLSTM, Transformer, LEAM and Graph-CNN."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from textweave.linalg.norms import normalize_sparse_l2
from textweave.nn.batching import flatten_sequences
from textweave.nn.layers import (
    BidirectionalLstm,
    ChebyshevConvolution,
    FastDropout,
    LabelAttention,
    SparseAdjacency,
)
from textweave.nn.network import (
    UNPADDED_BATCH_TOKENS,
    NetworkOutput,
    TargetTensors,
    WordNetwork,
    WordVectorNetwork,
)
from textweave.nn.operations import compute_masked_max, compute_masked_mean
from textweave.nn.spec import NetworkSpec
from textweave.nn.training.module import MinibatchTraining, ParameterGroup
from textweave.nn.weights import StoredWeights
from textweave.text.counts import count_terms_sublinear
from textweave.text.ngrams import hash_neighbor_pairs

_KERNEL_SIZES = (3, 4, 5)  # Of TextCNN, as in the paper
_ATTENTION_HEAD_COUNT = 4
_GRAPH_CNN_BATCH_SIZE = 64  # Texts; each takes (words, filters) activations
_FILTER_NOISE_SCALE = 0.1  # Relative to torch's initial weights
_HEAD_LEARNING_RATE_FACTOR = 150
_HEAD_ADAM_EPSILON = 0.01  # Above the gradient of all but the most frequent words


class FastText(WordVectorNetwork):
    """fastText (Joulin et al. 2017): z = (Σ word vectors + Σ bigram vectors) / length W + b.

    Ours: Adam, and a table of the repeated bigrams in place of hash buckets.
    """

    inference_batch_tokens = UNPADDED_BATCH_TOKENS

    def __init__(self, spec: NetworkSpec, *, max_length: int, dropout: float) -> None:
        super().__init__(spec, max_length)
        self.bigram_embedding = nn.EmbeddingBag(
            len(spec.pair_keys) + 1, spec.embedding_size, mode="sum", padding_idx=0
        )
        nn.init.zeros_(self.bigram_embedding.weight)
        self.dropout = FastDropout(dropout)
        self.head = nn.Linear(spec.embedding_size, spec.class_count)

    def get_stored_weights(self) -> StoredWeights:
        return {"embedding": self.embedding, "pairs": self.bigram_embedding, "head": self.head}

    def forward(self, inputs: Sequence[np.ndarray]) -> NetworkOutput:
        ids, offsets = flatten_sequences(inputs)
        bigram_ids = self.spec.pair_index.find(hash_neighbor_pairs(ids, offsets, [-1])[:, 0]) + 1
        starts = self.to_tensor(offsets[:-1].astype(np.int32))
        words = functional.embedding_bag(
            self.to_tensor(ids), self.embedding.weight, starts, mode="sum"
        )
        bigrams = self.bigram_embedding(self.to_tensor(bigram_ids), starts)
        mean = (words + bigrams) / self.to_tensor(np.diff(offsets)).clamp(min=1)[:, None]
        return NetworkOutput(logits=self.head(self.dropout(mean)), embeddings=mean)


class SequenceNetwork(WordVectorNetwork):
    """z = pool(word vectors) W + b, where a subclass pools to `pooled_size` features."""

    def __init__(
        self, spec: NetworkSpec, max_length: int, dropout: float, pooled_size: int
    ) -> None:
        super().__init__(spec, max_length)
        self.dropout = FastDropout(dropout)
        self.head = nn.Linear(pooled_size, spec.class_count)

    def get_stored_weights(self) -> StoredWeights:
        return {"embedding": self.embedding, "head": self.head}

    @abstractmethod
    def pool_vectors(self, vectors: Tensor, mask: Tensor) -> Tensor: ...

    def forward(self, inputs: Sequence[np.ndarray]) -> NetworkOutput:
        ids, mask = self.pad_sequences(inputs)
        pooled = self.pool_vectors(self.embedding(ids) * mask[..., None], mask)
        return NetworkOutput(logits=self.head(self.dropout(pooled)), embeddings=pooled)


class TextCnn(SequenceNetwork):
    """TextCNN (Kim 2014): convolutions of three kernel sizes, then the maximum over positions."""

    def __init__(
        self, spec: NetworkSpec, *, max_length: int, dropout: float, filter_count: int
    ) -> None:
        super().__init__(spec, max_length, dropout, filter_count * len(_KERNEL_SIZES))
        self.convolutions = nn.ModuleList(
            nn.Conv1d(spec.embedding_size, filter_count, size, padding=size - 1)
            for size in _KERNEL_SIZES
        )

    def get_stored_weights(self) -> StoredWeights:
        return super().get_stored_weights() | {"filters": self.convolutions}

    def pool_vectors(self, vectors: Tensor, mask: Tensor) -> Tensor:
        channels, pooled = self.dropout(vectors).transpose(1, 2), []
        for size, convolution in zip(_KERNEL_SIZES, self.convolutions, strict=True):
            overlaps_text = torch.cat([mask[:, :1].expand(-1, size - 1), mask], 1)
            pooled.append(
                compute_masked_max(convolution(channels).transpose(1, 2), overlaps_text).relu()
            )
        return torch.cat(pooled, 1)


class BiLstm(SequenceNetwork):
    """A bidirectional LSTM. Ours: the maximum over positions."""

    def __init__(
        self, spec: NetworkSpec, *, max_length: int, dropout: float, hidden_size: int
    ) -> None:
        super().__init__(spec, max_length, dropout, 2 * hidden_size)
        self.lstm = BidirectionalLstm(spec.embedding_size, hidden_size)

    def get_stored_weights(self) -> StoredWeights:
        return super().get_stored_weights() | {"lstm": self.lstm}

    def pool_vectors(self, vectors: Tensor, mask: Tensor) -> Tensor:
        return compute_masked_max(self.lstm(self.dropout(vectors), mask), mask)


class Transformer(SequenceNetwork):
    """A pre-norm encoder with learned position embeddings, then the mean over positions."""

    def __init__(
        self,
        spec: NetworkSpec,
        *,
        max_length: int,
        dropout: float,
        hidden_size: int,
        layer_count: int,
    ) -> None:
        size = _ATTENTION_HEAD_COUNT * -(-hidden_size // _ATTENTION_HEAD_COUNT)
        super().__init__(spec, max_length, dropout, size)
        self.input_projection = nn.Linear(spec.embedding_size, size)
        self.positions = nn.Parameter(0.02 * torch.randn(max_length, size))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                size, _ATTENTION_HEAD_COUNT, 2 * size, dropout=0, batch_first=True, norm_first=True
            )
            for _ in range(layer_count)
        )

    def get_stored_weights(self) -> StoredWeights:
        return super().get_stored_weights() | {
            "input_projection": self.input_projection,
            "positions": self.positions,
            "layers": self.layers,
        }

    def pool_vectors(self, vectors: Tensor, mask: Tensor) -> Tensor:
        states = self.input_projection(self.dropout(vectors)) + self.positions[: mask.shape[1]]
        is_padding = ~mask
        is_padding[:, 0] = False  # Attention over no position would be NaN.
        for layer in self.layers:
            states = layer(states, src_key_padding_mask=is_padding)
        return compute_masked_mean(states, mask)


class Leam(SequenceNetwork):
    """LEAM (Wang et al. 2018): z = Σ_n β_n v_n W + b, with β from `LabelAttention`.

    A second loss classifies each label's vector as that label.
    """

    def __init__(self, spec: NetworkSpec, *, max_length: int, dropout: float, radius: int) -> None:
        super().__init__(spec, max_length, dropout, spec.embedding_size)
        self.attention = LabelAttention(spec.embedding_size, spec.class_count, radius)

    def get_stored_weights(self) -> StoredWeights:
        return super().get_stored_weights() | {
            "labels": self.attention.label_vectors,
            "convolution": self.attention.convolution,
        }

    def pool_vectors(self, vectors: Tensor, mask: Tensor) -> Tensor:
        return (self.attention(vectors, mask)[:, None] @ self.dropout(vectors))[:, 0]

    def compute_loss(self, inputs: Sequence[np.ndarray], targets: TargetTensors) -> Tensor:
        text_loss = super().compute_loss(inputs, targets)
        classes = torch.arange(self.spec.class_count, device=self.device)
        return text_loss + functional.cross_entropy(
            self.head(self.attention.label_vectors), classes
        )


class GraphCnn(WordNetwork):
    """Graph-CNN (Defferrard et al. 2016): a bag of words x as a signal on a word graph.

        z = flatten(ReLU(Σ_k θ_k T_k(L - I) x)) W + b        `spec.matrix` is L - I

    Ours: x is unit TF-IDF, so stop words are kept without dominating the signal. W starts
    at zero, and the filters between I and I + Â + Â², so training starts from a linear model.
    """

    term_weights: Tensor

    def __init__(
        self, spec: NetworkSpec, *, max_length: int, dropout: float, order: int, filter_count: int
    ) -> None:
        super().__init__(spec, max_length)
        self.dropout = FastDropout(dropout)
        self.convolution = ChebyshevConvolution(order, filter_count)
        self.head = nn.Linear(spec.vocabulary_size * filter_count, spec.class_count)
        self.register_buffer("term_weights", torch.ones(spec.vocabulary_size))
        nn.init.zeros_(self.head.weight)
        smoothing = torch.linspace(0, 1, filter_count)[:, None]
        low_pass = torch.tensor([0.5, -1, 0.5])[:order]  # Â + Â², as coefficients of T_0 to T_2
        filters = self.convolution.filters.weight.data.mul_(_FILTER_NOISE_SCALE)
        filters[:, 0] += 1
        filters[:, : len(low_pass)] += smoothing * low_pass

    def get_stored_weights(self) -> StoredWeights:
        filters = self.convolution.filters
        return {"term_weights": self.term_weights, "filters": filters, "head": self.head}

    def forward(self, inputs: Sequence[np.ndarray]) -> NetworkOutput:
        assert self.spec.matrix
        laplacian = SparseAdjacency(self.spec.matrix, self.spec.vocabulary_size, self.device)
        # W is stored by word, then filter. Transposing it is cheaper than transposing activations.
        weight = self.head.weight.unflatten(1, (self.spec.vocabulary_size, -1)).mT.flatten(1)
        batch_logits = []
        for start in range(0, len(inputs), _GRAPH_CNN_BATCH_SIZE):
            signals = self._compute_signals(inputs[start : start + _GRAPH_CNN_BATCH_SIZE])
            features = self.convolution(laplacian, signals).permute(2, 1, 0).flatten(0, 1).relu()
            batch_logits.append((weight @ features).T)
        logits = torch.cat(batch_logits) + self.head.bias
        return NetworkOutput(logits=logits, embeddings=logits)

    def _compute_signals(self, inputs: Sequence[np.ndarray]) -> Tensor:
        """x: (words, texts), with dropout on its nonzero entries."""
        vocabulary_size = self.spec.vocabulary_size
        counts = count_terms_sublinear(*flatten_sequences(inputs), vocabulary_size)
        bags = normalize_sparse_l2(counts.scale_columns(self.term_weights.cpu().numpy()))
        words, texts = self.to_tensor(bags.indices), self.to_tensor(bags.get_entry_rows())
        signals = torch.zeros(vocabulary_size, len(inputs), device=self.device)
        signals[words, texts] = self.dropout(self.to_tensor(bags.data))
        return signals


class GraphCnnTraining(MinibatchTraining):
    """Trains W with a large Adam epsilon, which makes its steps proportional to the gradient.

    With the default epsilon, a rare word's weights move as fast as a frequent word's, and overfit.
    """

    def __init__(
        self,
        network: GraphCnn,
        texts: list[str],
        targets: TargetTensors,
        *,
        batch_size: int,
        learning_rate: float,
        weight_decay: float,
    ) -> None:
        super().__init__(network, texts, targets, batch_size=batch_size)
        self.head_parameters = [cast(nn.Parameter, network.head.weight)]
        self.head_learning_rate = _HEAD_LEARNING_RATE_FACTOR * learning_rate
        self.head_weight_decay = weight_decay / _HEAD_LEARNING_RATE_FACTOR

    def get_parameter_groups(self) -> list[ParameterGroup]:
        others, head = self.split_parameters(self.head_parameters, self.head_learning_rate)
        # AdamW multiplies the decay by the learning rate, so it is scaled back for the head.
        return [others, head | {"eps": _HEAD_ADAM_EPSILON, "weight_decay": self.head_weight_decay}]
