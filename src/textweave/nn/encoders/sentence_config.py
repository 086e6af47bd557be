"""Reads sentence-transformers' configuration files, in their old and new layouts.

An unsupported configuration raises `ValueError`.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers.modeling_utils import load_state_dict

from textweave.nn.encoders.pooling import OutputLayer
from textweave.nn.encoders.spec import ACTIVATIONS, POOLING_FLAGS, OutputLayerSpec
from textweave.nn.weights import flatten_weights

_CONFIG_FAMILIES = ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
_UNSUPPORTED_SETTINGS = (
    *("model_args", "tokenizer_args", "config_args"),
    *("model_kwargs", "processor_kwargs", "config_kwargs", "processing_kwargs"),
)


def read_json(path: Path) -> dict[str, Any]:
    """The object in `path`; empty if there is no such file."""
    content = json.loads(path.read_bytes()) if path.exists() else {}
    if not isinstance(content, dict):
        raise ValueError(f"{path.name} is not a JSON object")
    return content


@dataclass(frozen=True)
class SentenceConfig:
    """Module directories. `output_modules` has the class name and directory of each."""

    root: Path
    transformer: Path
    pooling: Path | None
    output_modules: list[tuple[str, Path]]

    @staticmethod
    def read(root: Path) -> SentenceConfig:
        if not (root / "modules.json").exists():
            return SentenceConfig(root=root, transformer=root, pooling=None, output_modules=[])
        modules = []
        for index, entry in enumerate(json.loads((root / "modules.json").read_bytes())):
            package, _, class_name = entry["type"].rpartition(".")
            expected = [["Transformer"], ["Pooling"], ["Dense", "Normalize"]][min(index, 2)]
            if package.split(".")[0] != "sentence_transformers" or class_name not in expected:
                raise ValueError(
                    f"module {index} in modules.json is {entry['type']}; only "
                    f"sentence-transformers' {' or '.join(expected)} is supported there"
                )
            path = Path(entry["path"])
            if path.is_absolute() or ".." in path.parts:
                raise ValueError(f"the module path {path} is outside the encoder's directory")
            modules.append((class_name, root / path))
        if len(modules) < 2:
            raise ValueError("modules.json has no Pooling module")
        (_, transformer), (_, pooling), *output_modules = modules
        return SentenceConfig(
            root=root, transformer=transformer, pooling=pooling, output_modules=output_modules
        )

    def get_weight_directories(self) -> list[Path]:
        return [self.transformer, *(path for name, path in self.output_modules if name == "Dense")]

    def read_transformer_settings(self) -> dict[str, Any]:
        paths = (self.transformer / f"sentence_{name}_config.json" for name in _CONFIG_FAMILIES)
        settings: dict[str, Any] = next(filter(None, map(read_json, paths)), {})
        if (task := settings.get("transformer_task")) not in (None, "feature-extraction"):
            raise ValueError(f"transformer_task={task} is not supported")
        if "message" in (settings.get("modality_config") or {}):
            raise ValueError("a chat template (message in modality_config) is not supported")
        for key in _UNSUPPORTED_SETTINGS:
            if settings.get(key):
                raise ValueError(f"{key}={settings[key]} is not supported")
        return settings

    def read_pooling(self) -> tuple[list[str], bool]:
        """The pooling modes, and `include_prompt`."""
        if self.pooling is None:
            config = read_json(self.transformer / "config.json")
            architecture = (config.get("architectures") or [""])[0]
            is_causal = architecture.endswith("ForCausalLM") and config.get("is_causal", True)
            return ["lasttoken" if is_causal else "mean"], True
        if not (config := read_json(self.pooling / "config.json")):
            raise ValueError(f"{self.pooling.name}/config.json is missing")
        flagged_modes = [mode for mode, flag in POOLING_FLAGS.items() if config.get(flag)]
        modes = config.get("pooling_mode") or flagged_modes or "mean"
        modes = [modes] if isinstance(modes, str) else modes
        if not set(modes) <= set(POOLING_FLAGS):
            raise ValueError(f"pooling_mode={'+'.join(modes)} is not supported")
        return modes, bool(config.get("include_prompt", True))

    def read_prompt(self) -> str | None:
        """The classification prompt, else the default one."""
        settings = self._read_model_settings()
        prompts = settings.get("prompts") or {}
        names = ("classification", "Classification", settings.get("default_prompt_name"))
        return next((str(prompts[name]) for name in names if name in prompts), None)

    def read_output_layers(self, width: int) -> tuple[list[OutputLayerSpec], dict[str, np.ndarray]]:
        """The layers that follow a pooled vector of `width`, and their weights."""
        layers, weights = [], {}
        for index, (class_name, directory) in enumerate(self.output_modules):
            config = read_json(directory / "config.json")
            for key in ("module_input_name", "module_output_name"):
                if config.get(key) not in (None, "sentence_embedding"):
                    raise ValueError(f"{directory.name} has the unsupported {key}={config[key]}")
            layer = OutputLayerSpec(kind="normalize", width=width)
            if class_name == "Dense":
                layer = _parse_dense_config(config)
                for key, array in _read_dense_weights(directory, layer, width).items():
                    weights[f"output_layers.{index}.{key}"] = array
            layers.append(layer)
            width = layer.width
        if 0 < (truncated_width := self._read_model_settings().get("truncate_dim") or 0) < width:
            layers.append(OutputLayerSpec(kind="truncate", width=truncated_width))
        return layers, weights

    def _read_model_settings(self) -> dict[str, Any]:
        return read_json(self.root / "config_sentence_transformers.json")


def _parse_dense_config(config: dict[str, Any]) -> OutputLayerSpec:
    class_path = config.get("activation_function", "torch.nn.Tanh")
    activation = class_path.rpartition(".")[2]
    if not class_path.startswith("torch.nn.") or activation not in ACTIVATIONS:
        raise ValueError(f"activation_function={class_path} is not supported")
    return OutputLayerSpec(
        kind="dense",
        width=int(config["out_features"]),
        activation=activation,
        bias=bool(config.get("bias", True)),
        residual=bool(config.get("use_residual")),
    )


def _read_dense_weights(
    directory: Path, layer: OutputLayerSpec, input_width: int
) -> dict[str, np.ndarray]:
    paths = [directory / "model.safetensors", directory / "pytorch_model.bin"]
    if not (path := next(filter(Path.exists, paths), None)):
        raise ValueError(f"{directory.name} has no weights file")
    tensors = load_state_dict(str(path), weights_only=True)
    with torch.device("meta"):
        expected = flatten_weights(OutputLayer(layer, input_width))
    for key, tensor in expected.items():
        if key not in tensors or tensors[key].shape != tensor.shape:
            raise ValueError(f"{directory.name} has no tensor {key} of shape {list(tensor.shape)}")
    return {key: tensors[key].float().numpy().copy() for key in expected}
