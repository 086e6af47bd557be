"""A module's weights as NumPy arrays, and back."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn

from textweave.serialization.checks import ensure

type StoredWeights = dict[str, Tensor | nn.Module]


class StoredModule(nn.Module, ABC):
    """A module that names its weights for the saved format, independently of attribute names."""

    @abstractmethod
    def get_stored_weights(self) -> StoredWeights:
        """Every parameter, buffer and submodule, under its key in the saved format."""


def flatten_weights(value: Tensor | nn.Module, prefix: str = "") -> dict[str, Tensor]:
    """Tensors by dotted key. Modules of torch and transformers keep their own keys."""
    if isinstance(value, Tensor):
        return {prefix.removesuffix("."): value.detach()}
    if isinstance(value, StoredModule):
        children = value.get_stored_weights()
    elif isinstance(value, nn.ModuleList):
        children = {str(index): child for index, child in enumerate(value)}
    else:
        return value.state_dict(prefix=prefix)
    return {
        key: tensor
        for name, child in children.items()
        for key, tensor in flatten_weights(child, f"{prefix}{name}.").items()
    }


def export_weights(module: nn.Module) -> dict[str, np.ndarray]:
    """A copy of the weights."""
    tensors = flatten_weights(module)
    return {key: tensor.to("cpu", copy=True).numpy() for key, tensor in tensors.items()}


def load_weights(module: nn.Module, weights: dict[str, np.ndarray]) -> None:
    tensors = flatten_weights(module)
    mismatched_keys = sorted(tensors.keys() ^ weights.keys())
    ensure(not mismatched_keys, f"weights are missing or unexpected: {mismatched_keys!r:.200}")
    for key, tensor in tensors.items():
        ensure(tensor.shape == weights[key].shape, f"the weight {key} has the wrong shape")
        tensor.copy_(torch.from_numpy(weights[key]))
