"""The pooling modes and output layers of sentence-transformers."""

import torch
from torch import Tensor, nn

from textweave.nn.encoders.spec import OutputLayerSpec
from textweave.nn.operations import compute_masked_max, compute_masked_mean
from textweave.nn.weights import StoredModule, StoredWeights


def pool_states(states: Tensor, mask: Tensor, mode: str) -> Tensor:
    """Reduce `states` (texts x tokens x width) over the tokens where `mask` is true."""
    rows = torch.arange(len(states), device=states.device)
    weights = mask * torch.arange(1, mask.shape[1] + 1, device=states.device)
    match mode:
        case "cls":
            return states[rows, mask.int().argmax(1)]
        case "lasttoken":
            return states[rows, weights.argmax(1)] * mask.any(1, keepdim=True)
        case "max":
            return compute_masked_max(states, mask)
        case "mean_sqrt_len_tokens":
            return compute_masked_mean(states, mask) * mask.sum(1, keepdim=True).sqrt()
        case "weightedmean":
            return compute_masked_mean(states, weights)
        case _:
            return compute_masked_mean(states, mask)


class OutputLayer(StoredModule):
    """Weights have the same keys as in a sentence-transformers Dense module."""

    def __init__(self, spec: OutputLayerSpec, input_width: int) -> None:
        super().__init__()
        self.spec = spec
        self.activation = getattr(nn, spec.activation)()
        self.linear: nn.Module = nn.Identity()
        self.residual: nn.Module = nn.Identity()
        if spec.kind == "dense":
            self.linear = nn.Linear(input_width, spec.width, spec.bias)
        if spec.residual and input_width != spec.width:
            self.residual = nn.Linear(input_width, spec.width, bias=False)

    def get_stored_weights(self) -> StoredWeights:
        return {"linear": self.linear, "residual": self.residual}

    def forward(self, embeddings: Tensor) -> Tensor:
        if self.spec.kind == "normalize":
            return nn.functional.normalize(embeddings, dim=-1)
        if self.spec.kind == "truncate":
            return embeddings[..., : self.spec.width]
        outputs: Tensor = self.activation(self.linear(embeddings))
        return outputs + self.residual(embeddings) if self.spec.residual else outputs
