"""A frozen encoder as two channels: its vector, and Nystrom features of an RBF kernel on it.

The stored mean and landmarks are averages, so that none is the vector of one training text.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated

import numpy as np

from textweave.graph.clusters import (
    MIN_DISTINCT_TEXTS,
    NEAR_DUPLICATE_SIMILARITY,
    compute_max_similarity,
    drop_near_duplicates,
    find_clusters,
    sample_rows,
)
from textweave.linalg.norms import normalize_l2
from textweave.nn.encoders.spec import EncoderSpec
from textweave.runtime.errors import require_extra
from textweave.runtime.schema import Stored, Validated
from textweave.serialization.checks import check_array, check_weights, ensure
from textweave.serialization.embedding_cache import get_cached_embeddings
from textweave.serialization.records import to_tree

if TYPE_CHECKING:
    from textweave.nn.encoders.frozen import EncoderRunner

_KERNEL_SCALE = 2.0  # The kernel is exp(scale * (cosine - 1)).
_RIDGE = 1e-3  # Added to the kernel matrix's eigenvalues
_NORM_SAMPLE_SIZE = 1024  # Rows from which the features' mean norm is estimated
# Some encoders give unrelated texts a cosine of 0.85 until their mean is subtracted.
_UNCENTERED_DUPLICATE_SIMILARITY = 0.95
_MAX_LANDMARK_SIMILARITY = 0.9  # Cosine with any training text
_MIN_SAMPLED_CLUSTERS = 1024  # The mean needs a sample even when there are no landmarks.


@dataclass(frozen=True)
class FrozenEncoder(Validated):
    spec: Annotated[EncoderSpec, Stored("spec")]
    weights: Annotated[dict[str, np.ndarray], Stored("weights")]
    max_length: Annotated[int, Stored("max_length")]
    int8: Annotated[bool, Stored("int8")]

    @cached_property
    def runner(self) -> EncoderRunner:
        require_extra("neural", "A model with an encoder", "torch", "transformers")
        from textweave.nn.encoders.frozen import EncoderRunner

        return EncoderRunner(self.spec, self.weights, self.int8)

    @cached_property
    def _key(self) -> bytes:
        """Covers every stored field of the spec, so a new field needs no change here."""
        spec = to_tree(self.spec)
        arrays = {"tokenizer": spec.pop("tokenizer")} | dict(sorted(self.weights.items()))
        shapes = {name: array.shape for name, array in arrays.items()}
        digest = hashlib.sha256(repr((spec, shapes, self.max_length, self.runner.int8)).encode())
        for array in arrays.values():
            digest.update(np.ascontiguousarray(array).data)
        return digest.digest()

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "runner"}

    def validate(self) -> None:
        check_weights(self.weights)
        ensure(self.runner, "its encoder cannot be built")

    def embed_texts(self, texts: list[str]) -> np.ndarray:
        if not texts:
            return np.zeros((0, self.runner.encoder.width), np.float32)
        return get_cached_embeddings(
            texts, lambda: self._key, lambda missing: self.runner.vectors(missing, self.max_length)
        )


@dataclass(frozen=True)
class EncoderFeatures(Validated):
    """`whitening` is the scaled inverse square root of the landmarks' kernel matrix."""

    encoder: Annotated[FrozenEncoder, Stored("encoder")]
    mean: Annotated[np.ndarray, Stored("mean")]
    landmarks: Annotated[np.ndarray, Stored("landmarks")]
    whitening: Annotated[np.ndarray, Stored("whitening")]

    @classmethod
    def fit(
        cls, encoder: FrozenEncoder, vectors: np.ndarray, max_landmarks: int, seed: int
    ) -> EncoderFeatures:
        mean, landmarks = fit_landmarks(vectors, max_landmarks, seed)
        kernel_matrix = _compute_kernel(landmarks, landmarks).astype(np.float64)
        eigenvalues, eigenvectors = np.linalg.eigh(kernel_matrix)
        whitening = (eigenvectors / np.sqrt(eigenvalues.clip(0) + _RIDGE)).astype(np.float32)
        # The exact kernel's features have norm 1. Averaged landmarks give shorter ones, which
        # would lower this channel's weight against the others.
        sample = vectors[:: len(vectors) // _NORM_SAMPLE_SIZE + 1]
        features = _compute_kernel(center_vectors(sample, mean), landmarks) @ whitening
        whitening = whitening / np.sqrt(np.square(features).sum(axis=1).mean())
        return cls(encoder=encoder, mean=mean, landmarks=landmarks, whitening=whitening)

    def validate(self) -> None:
        check_array(self.mean, np.float32, self.encoder.runner.encoder.width)
        check_array(self.landmarks, np.float32, None, len(self.mean))
        check_array(self.whitening, np.float32, len(self.landmarks), len(self.landmarks))

    @property
    def channel_sizes(self) -> dict[str, int]:
        return {"encoder": len(self.mean), "landmarks": len(self.landmarks)}

    def transform(self, vectors: np.ndarray) -> list[np.ndarray]:
        """One matrix for each of `channel_sizes`."""
        centered = center_vectors(vectors, self.mean)
        return [centered, _compute_kernel(centered, self.landmarks) @ self.whitening]


def _compute_kernel(vectors: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    return np.exp(_KERNEL_SCALE * (vectors @ landmarks.T - 1))


def center_vectors(vectors: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return np.asarray(
        normalize_l2(normalize_l2(vectors) - mean) * vectors.any(axis=1, keepdims=True)
    )


def fit_landmarks(vectors: np.ndarray, max_count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the distinct texts' unit vectors, and up to `max_count` centered landmarks."""
    sampled_clusters = max(max_count, _MIN_SAMPLED_CLUSTERS)
    sample = sample_rows(len(vectors), sampled_clusters, MIN_DISTINCT_TEXTS, seed)
    distinct = drop_near_duplicates(normalize_l2(vectors), sample, _UNCENTERED_DUPLICATE_SIMILARITY)
    mean = np.zeros(vectors.shape[1], np.float32)
    if len(distinct) >= MIN_DISTINCT_TEXTS:
        mean = normalize_l2(vectors[distinct]).mean(axis=0)
    centered = center_vectors(vectors, mean)
    distinct = drop_near_duplicates(centered, distinct, NEAR_DUPLICATE_SIMILARITY)
    members = find_clusters(centered, distinct, max_count, MIN_DISTINCT_TEXTS)
    landmarks = normalize_l2(centered[members].sum(axis=1))
    landmarks = landmarks[compute_max_similarity(landmarks, centered) <= _MAX_LANDMARK_SIMILARITY]
    return mean, landmarks[np.argsort(landmarks[:, 0])]
