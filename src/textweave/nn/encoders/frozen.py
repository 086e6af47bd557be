"""Inference with a frozen encoder. A text's embedding does not depend on its batch."""

import numpy as np
import torch

from textweave.nn.device import configure_torch, seed_torch
from textweave.nn.encoders.encoder import Encoder
from textweave.nn.encoders.int8 import has_fast_int8, quantize_linear_layers
from textweave.nn.encoders.spec import EncoderSpec
from textweave.nn.weights import load_weights
from textweave.runtime.threads import get_thread_count, limit_pool_threads, thread_map

_PADDING_MULTIPLE = 4  # Tokens
_CPU_BATCH_TOKENS = 768  # Keeps a batch's hidden states in one core's cache.
_ACCELERATOR_BATCH_TOKENS = 32_768


class EncoderRunner:
    def __init__(self, spec: EncoderSpec, weights: dict[str, np.ndarray], int8: bool) -> None:
        with seed_torch(0) as self.device:
            self.encoder = Encoder(spec).eval()
        load_weights(self.encoder, weights)
        self.int8 = int8 and self.device.type == "cpu" and has_fast_int8()
        if self.int8:
            quantize_linear_layers(self.encoder.model)
        with configure_torch():
            self.encoder.to(self.device)

    def vectors(self, texts: list[str], max_length: int) -> np.ndarray:
        """Embed each text as the mean of its windows; zeros if it has no known token."""
        windows_by_text = [
            self.encoder.split_windows(text) if len(text) else []
            for text in self.encoder.read(texts, max_length)
        ]
        window_counts = np.array(list(map(len, windows_by_text)))
        pooled = self._pool_windows([window for windows in windows_by_text for window in windows])
        means = np.zeros((len(texts), self.encoder.pooled_width), np.float32)
        np.add.at(means, np.repeat(np.arange(len(texts)), window_counts), pooled)
        means /= np.maximum(window_counts, 1).astype(np.float32)[:, None]
        with torch.inference_mode(), configure_torch():
            embeddings = self.encoder.apply_output_layers(torch.from_numpy(means).to(self.device))
        return embeddings.cpu().numpy() * (window_counts > 0)[:, None]

    def _pool_windows(self, windows: list[np.ndarray]) -> np.ndarray:
        pooled = np.zeros((len(windows), self.encoder.pooled_width), np.float32)
        batches = self._create_batches(np.fromiter(map(len, windows), int, len(windows)))

        def encode_batch(batch: tuple[int, np.ndarray]) -> None:
            length, rows = batch
            with torch.inference_mode():
                states, _ = self.encoder.encode_windows([windows[row] for row in rows], length)
                pooled[rows] = states[:, 0].cpu().numpy()

        # One batch per thread has better cache locality than torch's intra-op parallelism.
        worker_count = get_thread_count() if self.device.type == "cpu" and len(batches) > 1 else 1
        with limit_pool_threads(1 if worker_count > 1 else None), configure_torch():
            thread_map(encode_batch, batches, worker_count)
        return pooled

    def _create_batches(self, lengths: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """Return each batch's padded length and window indices.

        A window's padding depends only on its own length, so its rounding errors do too.
        """
        padded_lengths = np.minimum(
            -(-lengths // _PADDING_MULTIPLE) * _PADDING_MULTIPLE, self.encoder.spec.window
        )
        max_tokens = _CPU_BATCH_TOKENS if self.device.type == "cpu" else _ACCELERATOR_BATCH_TOKENS
        batches = []
        for length in np.unique(padded_lengths)[::-1].tolist():
            rows = np.flatnonzero(padded_lengths == length)
            batch_count = -(-len(rows) // max(1, max_tokens // length))
            batches += [(length, batch_rows) for batch_rows in np.array_split(rows, batch_count)]
        return batches
