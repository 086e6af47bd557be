"""Wraps any Hugging Face encoder. A text longer than its window is split into several."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
import transformers
from tokenizers import Encoding, Tokenizer
from torch import Tensor, nn

from textweave.nn.batching import pad
from textweave.nn.device import copy_to_device, has_fast_bfloat16
from textweave.nn.encoders.loading import get_model_class, quiet_transformers
from textweave.nn.encoders.pooling import OutputLayer, pool_states
from textweave.nn.encoders.spec import EncoderSpec
from textweave.nn.weights import StoredModule, StoredWeights
from textweave.runtime.errors import TextweaveError

_MAX_CHARACTERS_PER_TOKEN = 30  # Bounds how much of a long text is tokenized.
_NO_INDICES = np.empty(0, np.intp)


@dataclass
class TokenizedText:
    """A text's subword tokens, without special tokens. Empty if all of them are unknown.

    The last three fields are set only if words are requested.
    """

    ids: np.ndarray
    prefix_ids: np.ndarray  # The prefix, as tokenized together with this text
    word_indices: np.ndarray = field(default_factory=lambda: _NO_INDICES)  # Into `spellings`
    spellings: Sequence[str] = ()
    words: np.ndarray = field(default_factory=lambda: _NO_INDICES)  # A network's ids for each word

    def __len__(self) -> int:
        return len(self.ids)


class EncoderOutput(NamedTuple):
    pooled: Tensor  # (texts, requested layers, width)
    pieces: Tensor  # (tokens of all texts, token_width), from the last layer


class Encoder(StoredModule):
    """`token_width` is the size of a token's hidden state, and `width` that of an embedding."""

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__()
        config = transformers.AutoConfig.for_model(**json.loads(spec.config))
        with quiet_transformers():
            self.model = get_model_class(config).from_config(
                config, trust_remote_code=False, dtype=torch.float32
            )
        if getattr(self.model, "pooler", None) is not None:
            self.model.pooler = None
        self.spec = spec
        self.layers: int = config.num_hidden_layers
        self.token_width: int = config.hidden_size
        self.pooled_width = len(spec.pooling_modes) * self.token_width
        self.width = self.pooled_width
        self.output_layers = nn.ModuleList()
        for layer_spec in spec.output_layers:
            self.output_layers.append(OutputLayer(layer_spec, self.width))
            self.width = layer_spec.width
        self.tokenizer = Tokenizer.from_str(spec.tokenizer.tobytes().decode())
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.tokenizer.encode_special_tokens = True
        self.joint_prefix = spec.prefix if spec.joint_tokenization else ""
        self.leading_ids, self.trailing_ids = self._find_template_ids()
        # A trailing space of the prefix is part of the text's first token.
        self.prefix_length = len(
            self.tokenizer.encode(self.joint_prefix.rstrip(" "), add_special_tokens=False)
        )
        self.text_start = len(self.leading_ids) + self.prefix_length
        self.window_capacity = spec.window - self.text_start - len(self.trailing_ids)
        if self.window_capacity < 1:
            raise TextweaveError(
                f"The prefix has {self.prefix_length} tokens, which leaves none for the text in "
                f"the encoder's window of {spec.window}."
            )
        self.pooling_start = 0
        if spec.prefix and not spec.include_prompt:
            # As in sentence-transformers, the prompt is measured alone, with its trailing space.
            prompt = self.tokenizer.encode(spec.prefix)
            self.pooling_start = len(prompt) - prompt.special_tokens_mask[-1]

    def get_stored_weights(self) -> StoredWeights:
        return {"model": self.model, "output_layers": self.output_layers}

    def read(
        self, texts: list[str], max_length: int, with_words: bool = False
    ) -> list[TokenizedText]:
        """Tokenize each text into at most `max_length` tokens."""
        max_characters = _MAX_CHARACTERS_PER_TOKEN * max_length
        texts = [text[:max_characters].encode(errors="replace").decode().strip() for text in texts]
        texts = [(self.joint_prefix + text).rstrip(" ") for text in texts]
        encode = self.tokenizer.encode_batch if with_words else self.tokenizer.encode_batch_fast
        return [
            self._convert_encoding(text, encoding, max_length, with_words)
            for text, encoding in zip(texts, encode(texts, add_special_tokens=False), strict=True)
        ]

    def split_windows(self, text: TokenizedText) -> list[np.ndarray]:
        """Split `text` into equal parts that fit, each with the special tokens and the prefix."""
        window_count = -(-len(text) // self.window_capacity)
        parts = np.array_split(text.ids, window_count) if window_count > 1 else [text.ids]
        return [
            np.concatenate((self.leading_ids, text.prefix_ids, part, self.trailing_ids))
            for part in parts
        ]

    def encode_windows(
        self, windows: Sequence[np.ndarray], min_length: int = 1, all_layers: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Return the pooled states before the output layers, and the last hidden states."""
        arrays = pad(windows, min_length)
        ids, mask = (copy_to_device(array, self.model.device) for array in arrays)
        outputs = self.model(input_ids=ids, attention_mask=mask, output_hidden_states=all_layers)
        layers = outputs.hidden_states[1:] if all_layers else [outputs.last_hidden_state]
        if all_layers and self.spec.is_t5:  # T5 normalizes only its last layer's states.
            layers = [*map(self.model.encoder.final_layer_norm, layers[:-1]), layers[-1]]
        mask = mask & (torch.arange(mask.shape[1], device=mask.device) >= self.pooling_start)
        pooled = torch.stack([self._pool_layer(layer.float(), mask) for layer in layers], 1)
        return pooled, layers[-1]

    def apply_output_layers(self, pooled: Tensor) -> Tensor:
        for layer in self.output_layers:
            pooled = layer(pooled)
        return pooled

    def forward(
        self, texts: Sequence[TokenizedText], all_layers: bool = False, low_precision: bool = False
    ) -> EncoderOutput:
        """`low_precision` allows bfloat16 in evaluation mode; training always allows it."""
        device = self.model.device
        windows_by_text = [self.split_windows(text) for text in texts]
        windows = [window for text_windows in windows_by_text for window in text_windows]
        use_bfloat16 = (self.training or low_precision) and has_fast_bfloat16(device)
        with torch.autocast(device.type, torch.bfloat16, enabled=use_bfloat16):
            pooled, hidden_states = self.encode_windows(windows, all_layers=all_layers)
        if len(windows) > len(texts):
            window_counts = list(map(len, windows_by_text))
            pooled = torch.stack([part.mean(0) for part in pooled.split(window_counts)])
        positions = np.arange(hidden_states.shape[1])
        text_ends = np.array(list(map(len, windows))) - len(self.trailing_ids)
        indices = np.flatnonzero((positions >= self.text_start) & (positions < text_ends[:, None]))
        token_states = hidden_states.flatten(0, 1)[copy_to_device(indices, device)].float()
        return EncoderOutput(pooled=self.apply_output_layers(pooled), pieces=token_states)

    def _find_template_ids(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the ids that precede and follow every text, by encoding a one-word sample."""
        prefix = "" if self.spec.joint_tokenization else self.spec.prefix
        sample = self.tokenizer.encode(f"{prefix}a")
        last = max(i for i, is_special in enumerate(sample.special_tokens_mask) if not is_special)
        first = sample.word_ids.index(sample.word_ids[last])
        return np.array(sample.ids[:first], int), np.array(sample.ids[last + 1 :], int)

    def _convert_encoding(
        self, text: str, encoding: Encoding, max_length: int, with_words: bool
    ) -> TokenizedText:
        start, unknown_id = self.prefix_length, self.spec.unknown_id
        all_ids = np.array(encoding.ids[: start + max_length], np.int32)
        prefix_ids, ids = all_ids[:start], all_ids[start:]
        if unknown_id in ids and not self.tokenizer.decode(ids[ids != unknown_id].tolist()).strip():
            ids = ids[:0]
        if not with_words:
            return TokenizedText(ids=ids, prefix_ids=prefix_ids)
        word_ids = np.array(encoding.word_ids[start : start + len(ids)])
        _, word_starts, word_indices = np.unique(word_ids, return_index=True, return_inverse=True)
        spans, text_offset = encoding.offsets[start:], len(self.joint_prefix)
        spellings = [
            text[max(spans[first][0], text_offset) : spans[end - 1][1]]
            for first, end in pairwise([*word_starts.tolist(), len(ids)])
        ]
        return TokenizedText(
            ids=ids, prefix_ids=prefix_ids, word_indices=word_indices, spellings=spellings
        )

    def _pool_layer(self, states: Tensor, mask: Tensor) -> Tensor:
        return torch.cat([pool_states(states, mask, mode) for mode in self.spec.pooling_modes], 1)
