"""The saved description of a pretrained encoder, apart from its weights. Needs no torch."""

import json
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from textweave.runtime.schema import Stored, Validated
from textweave.serialization.checks import check_array, ensure

# In sentence-transformers' order of concatenation, each with its flag in the older config layout.
POOLING_FLAGS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
# Classes of torch.nn that have no parameters. A file cannot name any other class.
ACTIVATIONS = frozenset(
    {"CELU", "ELU", "GELU", "Hardshrink", "Hardsigmoid", "Hardswish", "Hardtanh", "Identity"}
    | {"LeakyReLU", "LogSigmoid", "Mish", "ReLU", "ReLU6", "SELU", "SiLU", "Sigmoid", "Softplus"}
    | {"Softshrink", "Softsign", "Tanh", "Tanhshrink"}
)
T5_MODEL_TYPES = ("t5", "mt5", "umt5")


@dataclass(frozen=True)
class OutputLayerSpec(Validated):
    """A layer after pooling. `kind` is "dense", "normalize" or "truncate"."""

    kind: Annotated[str, Stored("kind")]
    width: Annotated[int, Stored("width")]
    activation: Annotated[str, Stored("activation")] = "Identity"
    bias: Annotated[bool, Stored("bias")] = False
    residual: Annotated[bool, Stored("residual")] = False

    def validate(self) -> None:
        ensure(self.kind in ("dense", "normalize", "truncate"), f"unknown layer {self.kind!r}")
        ensure(self.activation in ACTIVATIONS, f"unknown activation {self.activation!r}")
        ensure(self.width > 0, f"an output layer has width {self.width}")


@dataclass(frozen=True)
class EncoderSpec(Validated):
    """`config` and `tokenizer` are JSON; `pooling` is one or more modes joined by "+".

    With `joint_tokenization`, `prefix + text` is tokenized as one string, so a trailing space of
    the prefix belongs to the text's first token. Version-1 models tokenize the two separately.
    """

    config: Annotated[str, Stored("config")]
    tokenizer: Annotated[np.ndarray, Stored("tokenizer")]
    unknown_id: Annotated[int, Stored("unknown_id")]
    pooling: Annotated[str, Stored("pooling")]
    prefix: Annotated[str, Stored("prefix")]
    window: Annotated[int, Stored("window")]
    joint_tokenization: Annotated[bool, Stored("joint_tokenization")] = False
    include_prompt: Annotated[bool, Stored("include_prompt")] = True
    output_layers: Annotated[list[OutputLayerSpec], Stored("output_layers")] = field(
        default_factory=list
    )

    @property
    def pooling_modes(self) -> list[str]:
        return self.pooling.split("+")

    @property
    def is_t5(self) -> bool:
        return json.loads(self.config)["model_type"] in T5_MODEL_TYPES

    @property
    def is_normalized(self) -> bool:
        kinds = [layer.kind for layer in self.output_layers if layer.kind != "truncate"]
        return kinds[-1:] == ["normalize"]

    def validate(self) -> None:
        check_array(self.tokenizer, np.uint8, None)
        ensure(set(self.pooling_modes) <= set(POOLING_FLAGS), f"unknown pooling {self.pooling!r}")
