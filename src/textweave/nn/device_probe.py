"""Checks that a device implements the less common operations that the networks call."""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional


@cache
def supports_networks(device: torch.device) -> bool:
    """Whether a small training step runs on `device`, with the same result as on the CPU."""
    try:
        actual = _run_training_step(device)
    except RuntimeError, TypeError:  # A missing kernel, or an unsupported dtype
        return False
    return torch.allclose(actual, _run_training_step(torch.device("cpu")), atol=1e-4)


@torch.inference_mode(False)
@torch.enable_grad()
def _run_training_step(device: torch.device) -> Tensor:
    """Return the gradients and updated parameters, concatenated. Uses no global generator."""
    generator = torch.Generator(device).manual_seed(0)
    torch.empty(1, dtype=torch.int64, device=device).random_(generator=generator)
    features = nn.Parameter(torch.linspace(-1, 1, 12, device=device).view(3, 4))
    edge_weights = nn.Parameter(torch.linspace(1, 2, 4, device=device))
    indices = torch.tensor([0, 2, 1, 2], dtype=torch.int32, device=device)
    offsets = torch.tensor([0, 1, 1, 4], dtype=torch.int32, device=device)
    states = functional.embedding_bag(
        indices,
        features,
        offsets,
        mode="sum",
        per_sample_weights=edge_weights,
        include_last_offset=True,
    )
    row_sums = torch.segment_reduce(edge_weights, "sum", offsets=offsets, initial=0)
    states = states.index_add(0, indices[:3], features)
    torch.logaddexp(states, row_sums[:, None]).sum().backward()
    parameters = [features, edge_weights]
    nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
    torch.optim.AdamW(parameters, lr=0.1, fused=True).step()
    gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
    return torch.cat([tensor.detach().flatten() for tensor in (*gradients, *parameters)]).cpu()
