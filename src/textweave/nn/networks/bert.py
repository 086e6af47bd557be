"""A pretrained encoder with a linear head, on which the other encoder networks build.

z = c W + b        c: the encoder's pooled vector of a text
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from textweave.dataset.targets import Targets
from textweave.linalg.ragged import compute_offsets
from textweave.nn.layers import FastDropout
from textweave.nn.network import Network, NetworkOutput, TargetTensors
from textweave.nn.spec import NetworkSpec
from textweave.nn.training.module import MinibatchTraining, ParameterGroup
from textweave.nn.weights import StoredWeights

if TYPE_CHECKING:
    from textweave.nn.encoders.encoder import TokenizedText

_BASE_LEARNING_RATE = 3e-5  # For BERT-base; a narrower encoder gets a proportionally higher one
_BASE_HIDDEN_SIZE = 768
_HEAD_DROPOUT = 0.1  # As in BERT
_HEAD_INPUT_RMS = 0.3  # About that of MiniLM's pooled vector before normalization
_CONTRASTIVE_TEMPERATURE = 0.4


class Bert(Network["TokenizedText"]):
    def __init__(self, spec: NetworkSpec, *, max_length: int) -> None:
        # Networks without an encoder share modules with subclasses, and need no transformers.
        from textweave.nn.encoders.encoder import Encoder

        super().__init__(spec)
        assert spec.encoder
        self.max_length = max_length
        self.encoder = Encoder(spec.encoder)
        self.head = nn.Linear(self.encoder.width, spec.class_count)
        self.head_dropout = FastDropout(_HEAD_DROPOUT)
        # On unit vectors the head's logits would grow too slowly for a few epochs of training.
        self.input_scale: float = (
            _HEAD_INPUT_RMS * self.encoder.width**0.5 if spec.encoder.is_normalized else 1.0
        )

    def get_stored_weights(self) -> StoredWeights:
        return {"encoder": self.encoder, "head": self.head}

    def preprocess_texts(self, texts: list[str]) -> list[TokenizedText]:
        return self.encoder.read(texts, self.max_length)

    def forward(self, inputs: Sequence[TokenizedText]) -> NetworkOutput:
        pooled = self.encoder(inputs).pooled[:, -1]
        return NetworkOutput(logits=self.apply_head(pooled), embeddings=pooled)

    def apply_head(self, pooled: Tensor) -> Tensor:
        return self.head(self.head_dropout(self.input_scale * pooled))


class WordLevelBert(Bert):
    """An encoder that also gives a state for each word: the mean over its subword tokens."""

    def preprocess_texts(self, texts: list[str]) -> list[TokenizedText]:
        """The vocabulary identifies each of the encoder's words by its first token."""
        assert self.spec.vocabulary
        inputs = self.encoder.read(texts, self.max_length, with_words=True)
        corpus = self.spec.vocabulary.tokenize([word for text in inputs for word in text.spellings])
        token_keys = np.append(corpus.words.keys[corpus.ids], np.uint64(0))
        first_tokens = np.where(np.diff(corpus.offsets), corpus.offsets[:-1], -1)
        node_ids = self.find_node_ids(token_keys[first_tokens])
        boundaries = np.cumsum([len(text.spellings) for text in inputs])[:-1]
        for text, text_node_ids in zip(inputs, np.split(node_ids, boundaries), strict=True):
            text.words = text_node_ids
        return inputs

    @abstractmethod
    def find_node_ids(self, word_keys: np.ndarray) -> np.ndarray:
        """The graph's node ids for each word."""

    def encode_words(self, inputs: Sequence[TokenizedText]) -> tuple[Tensor, Tensor]:
        """Each text's pooled vector, and the concatenated states of all words."""
        encoded = self.encoder(inputs)
        token_counts = np.concatenate([np.bincount(text.word_indices) for text in inputs])
        offsets = self.to_tensor(compute_offsets(token_counts))
        return encoded.pooled[:, -1], torch.segment_reduce(encoded.pieces, "mean", offsets=offsets)


class ContrastiveBert(Bert):
    """Moves each text's vector toward its label's vector, and away from the other labels'.

        z = (c / |c| W + b) / τ

    The token embeddings are frozen: most would get no gradient, yet all cost an optimizer step.
    """

    def __init__(self, spec: NetworkSpec, *, max_length: int) -> None:
        super().__init__(spec, max_length=max_length)
        self.encoder.model.get_input_embeddings().requires_grad_(False)

    @torch.no_grad()
    def initialize_labels(self, inputs: Sequence[TokenizedText], targets: Targets) -> None:
        """Each label's vector starts at the direction of its centroid from the overall mean."""
        vectors = normalize(self.to_tensor(self.eval().run_inference(inputs)[1]))
        indicators = self.to_tensor(targets.to_matrix()).float()
        self.head.weight.copy_(normalize(indicators.T @ (vectors - vectors.mean(0))))
        self.head.bias.copy_(-self.head.weight @ vectors.mean(0))

    def apply_head(self, pooled: Tensor) -> Tensor:
        return self.head(normalize(pooled)) / _CONTRASTIVE_TEMPERATURE


class EncoderTraining(MinibatchTraining):
    """Fine-tunes the encoder at its own learning rate; 0 derives that from its hidden size."""

    network: Bert
    encoder_rate_factor: ClassVar[float] = 1.0

    def __init__(
        self,
        network: Bert,
        texts: list[str],
        targets: TargetTensors,
        *,
        batch_size: int,
        encoder_learning_rate: float,
    ) -> None:
        super().__init__(network, texts, targets, batch_size=batch_size)
        default_rate = _BASE_LEARNING_RATE * _BASE_HIDDEN_SIZE / network.encoder.token_width
        self.encoder_learning_rate = encoder_learning_rate or default_rate

    def get_parameter_groups(self) -> list[ParameterGroup]:
        return self.split_parameters(
            list(self.network.encoder.parameters()),
            self.encoder_rate_factor * self.encoder_learning_rate,
        )
