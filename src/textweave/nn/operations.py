"""Stateless tensor operations that several networks share."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

MASKED_VALUE = -1e4  # Below any activation, and finite in half precision


def mix_logits(first: Tensor, second: Tensor, first_weight: float, *, multilabel: bool) -> Tensor:
    """Logits of the probabilities `first_weight P(first) + (1 - first_weight) P(second)`."""
    if first_weight in (0, 1):
        return first if first_weight == 1 else second

    def mix_logarithms(to_log_probabilities: Callable[[Tensor], Tensor]) -> Tensor:
        return torch.logaddexp(
            to_log_probabilities(first) + math.log(first_weight),
            to_log_probabilities(second) + math.log(1 - first_weight),
        )

    if multilabel:
        return mix_logarithms(logsigmoid) - mix_logarithms(lambda logits: logsigmoid(-logits))
    return mix_logarithms(lambda logits: logits.log_softmax(1))


def compute_masked_max(values: Tensor, mask: Tensor) -> Tensor:
    """The maximum over axis 1 where `mask` is true; zero for a row with no such position."""
    return values.masked_fill(~mask[..., None], MASKED_VALUE).amax(1) * mask.any(1, keepdim=True)


def compute_masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean over axis 1 where `mask` is true; zero for a row with no such position."""
    return (values * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)


def create_glorot_parameter(row_count: int, column_count: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(row_count, column_count)))
