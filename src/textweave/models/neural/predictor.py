"""A trained network as a record: its spec and its weights."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated

import numpy as np

from textweave.metrics.calibration import ClassScores
from textweave.models.base import DocumentAttention
from textweave.models.neural.attention import compute_document_attention
from textweave.nn.spec import NetworkSpec
from textweave.runtime.errors import require_extra
from textweave.runtime.schema import State, Stored, Validated
from textweave.serialization.checks import check_weights, ensure
from textweave.serialization.records import from_tree, to_tree
from textweave.text.tokenizer import hash_word

if TYPE_CHECKING:
    from textweave.nn.network import Network

type NetworkBuilder = Callable[[NetworkSpec], Network]

_PREPROCESSING_BATCH_SIZE = 10_000  # Texts


def require_torch() -> None:
    require_extra("neural", "This model", "torch")


@dataclass(frozen=True, kw_only=True)
class NetworkPredictor(Validated):
    """`build_network` must be picklable. It is not saved: the model and its options define it."""

    spec: Annotated[NetworkSpec, Stored("network")]
    weights: Annotated[dict[str, np.ndarray], Stored("weights")]
    build_network: NetworkBuilder

    @classmethod
    def from_state(cls, state: State, build_network: NetworkBuilder) -> NetworkPredictor:
        return from_tree(cls, state, build_network=build_network)

    def to_state(self) -> State:
        return to_tree(self)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "network"}

    def validate(self) -> None:
        check_weights(self.weights)
        ensure(self.network, "its network cannot be built")

    @cached_property
    def network(self) -> Network:
        require_torch()
        if self.spec.encoder:
            require_extra("neural", "This model", "transformers")
        from textweave.nn.device import seed_torch
        from textweave.nn.weights import load_weights

        with seed_torch(0) as device:  # Initialization must not advance the global generator.
            network = self.build_network(self.spec).to(device)
        load_weights(network, self.weights)
        return network.eval()

    @property
    def class_count(self) -> int:
        return self.spec.class_count

    def decision_function(self, texts: list[str]) -> ClassScores:
        return ClassScores.concatenate([scores for scores, _ in self._run_batches(texts)])

    def embed_texts(self, texts: list[str]) -> np.ndarray:
        return np.concatenate([embeddings for _, embeddings in self._run_batches(texts)])

    def find_neighbors(self, words: list[str]) -> list[list[str]]:
        """Each word's synonyms, or its top neighbors in the corpus graph."""
        spec, vocabulary = self.spec, self.spec.vocabulary
        keys = np.array(list(map(hash_word, words)), np.uint64)
        if vocabulary and spec.synonyms and spec.shows_neighbors:
            neighbor_ids = spec.synonyms.find(keys)
        elif vocabulary and spec.word_neighbors is not None:
            word_ids = vocabulary.index.find(keys)
            neighbor_ids = np.where(word_ids[:, None] >= 0, spec.word_neighbors[word_ids], -1)
        else:
            return [[] for _ in words]
        return [
            list(filter(None, vocabulary.words.take(ids[ids >= 0]).strings)) for ids in neighbor_ids
        ]

    def compute_attention(self, texts: list[str]) -> list[DocumentAttention] | None:
        network = self.network
        from textweave.nn.device import configure_torch
        from textweave.nn.networks.hgat import Hgat

        if not isinstance(network, Hgat):
            return None
        with configure_torch():
            return [compute_document_attention(network, text) for text in texts]

    def _run_batches(self, texts: list[str]) -> Iterator[tuple[ClassScores, np.ndarray]]:
        network = self.network
        from textweave.nn.device import configure_torch

        for start in range(0, len(texts), _PREPROCESSING_BATCH_SIZE):
            with configure_torch() as device:
                inputs = network.preprocess_texts(texts[start : start + _PREPROCESSING_BATCH_SIZE])
                if network.device != device:
                    network.to(device)
                logits, embeddings = network.run_inference(inputs)
            has_known_tokens = np.fromiter(map(len, inputs), bool, len(inputs))
            yield ClassScores(logits, has_known_tokens), embeddings
