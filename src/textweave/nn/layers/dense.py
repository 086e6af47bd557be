"""Layers over dense tensors, which need no graph."""

import torch
from torch import Tensor, nn

from textweave.nn.weights import StoredModule, StoredWeights

_BYTE_VALUES = 256
_BYTES_PER_DRAW = 8  # An int64


class FastDropout(nn.Module):
    """Dropout with one random byte for each value, which on a CPU is faster than torch's.

        y = m x / (1 - rate)        m ~ Bernoulli(1 - rate) in training; y = x in evaluation

    Parameters
    ----------
    rate : float
        The probability of zeroing a value, rounded to a multiple of 1/256.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.threshold = round(_BYTE_VALUES * rate)

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.threshold):
            return values
        if not values.is_cpu:  # An accelerator has a fused kernel.
            return nn.functional.dropout(values, self.threshold / _BYTE_VALUES)
        draw_count = -(-values.numel() // _BYTES_PER_DRAW)
        draws = torch.empty(draw_count, dtype=torch.int64, device=values.device)
        noise = draws.random_(-(2**63), None).view(torch.uint8)[: values.numel()].view(values.shape)
        scale = _BYTE_VALUES / (_BYTE_VALUES - self.threshold)
        return values * (noise >= self.threshold).to(values.dtype).mul_(scale)


class BidirectionalLstm(StoredModule):
    """An LSTM in each direction. Reversing each text avoids packing, which is slow on a CPU.

        h_n = [LSTM(x_1 .. x_n) || LSTM'(x_length .. x_n)]

    x is (batch, length, input_size), padded on the right, and h is
    (batch, length, 2 hidden_size). The mask of real positions is (batch, length).

    Parameters
    ----------
    input_size : int
        Features of each position.
    hidden_size : int
        State size of each direction.
    """

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.forward_lstm = nn.LSTM(input_size, hidden_size, batch_first=True)
        self.backward_lstm = nn.LSTM(input_size, hidden_size, batch_first=True)

    def get_stored_weights(self) -> StoredWeights:
        return {"forward": self.forward_lstm, "backward": self.backward_lstm}

    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        positions = torch.arange(mask.shape[1], device=mask.device)
        reversed_positions = (mask.sum(1, keepdim=True) - 1 - positions).clamp(min=0)

        def reverse_texts(values: Tensor) -> Tensor:
            indices = reversed_positions[..., None].expand_as(values)
            return values.gather(1, indices) * mask[..., None]

        forward_states = self.forward_lstm(vectors)[0]
        backward_states = reverse_texts(self.backward_lstm(reverse_texts(vectors))[0])
        return torch.cat([forward_states, backward_states], 2)


class LayerMixing(nn.Module):
    """A learned convex combination of an encoder's layers.

        c = Σ_l softmax(s)_l x_l

    x is (batch, layer_count, features), and c is (batch, features).

    Parameters
    ----------
    layer_count : int
        The number of layers.
    last_layer_score : float
        The initial s of the last layer; the others start at 0.
    """

    def __init__(self, layer_count: int, last_layer_score: float = 3.0) -> None:
        super().__init__()
        self.scores = nn.Parameter(torch.zeros(layer_count))
        self.scores.data[-1] = last_layer_score

    def forward(self, layers: Tensor) -> Tensor:
        return self.scores.softmax(0) @ layers


class LinearFusion(nn.Linear):
    """A projection of two concatenated feature sets, whose first block starts as the identity.

        x = [c || t] W

    The input is (..., primary_size + secondary_size), and x is (..., primary_size).

    Parameters
    ----------
    primary_size, secondary_size : int
        The sizes of c and t.
    """

    def __init__(self, primary_size: int, secondary_size: int) -> None:
        super().__init__(primary_size + secondary_size, primary_size, bias=False)
        self.weight.data[:, :primary_size] = torch.eye(primary_size)
