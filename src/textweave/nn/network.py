"""The base classes of networks. Each text is preprocessed once, and a batch is a list of those."""

from abc import abstractmethod
from collections.abc import Sequence, Sized
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from textweave.dataset.targets import Targets
from textweave.nn.batching import create_token_batches, get_lengths, pad, split_corpus
from textweave.nn.device import copy_to_device
from textweave.nn.spec import NetworkSpec
from textweave.nn.weights import StoredModule

UNPADDED_BATCH_TOKENS = 262_144  # For networks whose memory does not grow with the longest text


class NetworkOutput(NamedTuple):
    logits: Tensor  # (texts, classes)
    embeddings: Tensor  # (texts, features)


class TargetTensors(NamedTuple):
    """Labels and row weights on a device."""

    labels: Tensor  # Class indices, or an indicator matrix for multi-label data
    weights: Tensor

    @classmethod
    def from_targets(
        cls, targets: Targets, weights: np.ndarray, device: torch.device
    ) -> TargetTensors:
        labels = targets.to_matrix() if targets.multilabel else targets.ids[:, 0].astype(np.int64)
        return cls(
            labels=torch.tensor(labels, device=device), weights=torch.tensor(weights, device=device)
        )

    @property
    def row_count(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> TargetTensors:
        indices = copy_to_device(rows, self.labels.device)
        return TargetTensors(labels=self.labels[indices], weights=self.weights[indices])

    def compute_cross_entropy(self, logits: Tensor) -> Tensor:
        if self.labels.ndim == 1:
            losses = functional.cross_entropy(logits, self.labels, reduction="none")
        else:
            losses = functional.binary_cross_entropy_with_logits(
                logits, self.labels.float(), reduction="none"
            ).sum(1)
        return (losses * self.weights).mean()


class Network[InputT: Sized = Any](StoredModule):
    """Classifies new texts. An input's length is its token count: 0 if no token is known."""

    inference_batch_tokens: ClassVar[int] = 8192

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.spec = spec

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @abstractmethod
    def preprocess_texts(self, texts: list[str]) -> list[InputT]: ...

    @abstractmethod
    def forward(self, inputs: Sequence[InputT]) -> NetworkOutput: ...

    def compute_loss(self, inputs: Sequence[InputT], targets: TargetTensors) -> Tensor:
        return targets.compute_cross_entropy(self(inputs).logits)

    @torch.no_grad()
    def run_inference(self, inputs: Sequence[InputT]) -> tuple[np.ndarray, np.ndarray]:
        """Logits and embeddings in the order of `inputs`, computed in batches of similar length."""
        batches = create_token_batches(get_lengths(inputs), self.inference_batch_tokens)
        outputs = [self([inputs[row] for row in rows.tolist()]) for rows in batches]
        input_order = np.argsort(np.concatenate(batches))
        logits, embeddings = (
            torch.cat(parts).float().cpu().numpy()[input_order]
            for parts in zip(*outputs, strict=True)
        )
        return logits, embeddings

    def to_tensor(self, array: np.ndarray) -> Tensor:
        return copy_to_device(array, self.device)

    def pad_sequences(self, sequences: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
        values, mask = pad(sequences)
        return self.to_tensor(values), self.to_tensor(mask)


class WordNetwork(Network[np.ndarray]):
    """A network whose input is the ids of a text's first `max_length` known words."""

    def __init__(self, spec: NetworkSpec, max_length: int | None = None) -> None:
        super().__init__(spec)
        self.max_length = max_length

    def preprocess_texts(self, texts: list[str]) -> list[np.ndarray]:
        assert self.spec.vocabulary is not None
        return split_corpus(self.spec.vocabulary.encode(texts), self.max_length)


class WordVectorNetwork(WordNetwork):
    """A network with a trainable vector for each word."""

    def __init__(self, spec: NetworkSpec, max_length: int) -> None:
        super().__init__(spec, max_length)
        self.embedding = nn.Embedding(spec.vocabulary_size, spec.embedding_size)

    def load_word_vectors(self, vectors: np.ndarray) -> None:
        self.embedding.weight.data.copy_(torch.from_numpy(vectors))
