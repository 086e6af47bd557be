"""Linear layers in 8-bit integers, for frozen encoding on a CPU.

Each row of input has its own scale, and integer sums are exact, so a text's embedding does not
depend on its batch.
"""

import numpy as np
import torch
from torch import Tensor, nn

from textweave.linalg.jit import kernel

_MAX_INPUT_LEVEL = 127
_MAX_WEIGHT_LEVEL = 63  # Without VNNI, two products are added in 16 bits; 8 bits overflow.
_ZERO_POINT = 128  # The unsigned level that represents zero


def has_fast_int8() -> bool:
    has_avx = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return has_avx and hasattr(torch.ops.onednn, "qlinear_pointwise")


def quantize_linear_layers(module: nn.Module) -> None:
    for name, child in module.named_children():
        if isinstance(child, nn.Linear):
            setattr(module, name, Int8Linear(child))
        else:
            quantize_linear_layers(child)


class Int8Linear(nn.Module):
    weight = None  # T5 reads this attribute of its linear layers.

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        levels, self.scales = _quantize_rows(layer.weight.detach().numpy(), _MAX_WEIGHT_LEVEL)
        signed = (levels ^ np.uint8(_ZERO_POINT)).view(np.int8)
        self.offsets = _ZERO_POINT * signed.sum(axis=1, dtype=np.float32)
        self.bias = (
            np.zeros_like(self.scales) if layer.bias is None else layer.bias.detach().numpy()
        )
        packed = torch.ops.onednn.qlinear_prepack(torch.from_numpy(signed), None)
        unit_quantization = torch.ones(len(signed)), torch.zeros(len(signed), dtype=torch.long)
        self.arguments: tuple[object, ...] = (
            *(1.0, 0),  # Input scale and zero point
            packed,
            *unit_quantization,  # Weight scales and zero points
            None,  # Bias
            *(1.0, 0, torch.float32),  # Output scale, zero point and dtype
            *("none", [], ""),  # No fused operation
        )

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1]).contiguous().numpy()
        levels, scales = _quantize_rows(rows, _MAX_INPUT_LEVEL)
        sums = torch.ops.onednn.qlinear_pointwise(torch.from_numpy(levels), *self.arguments)
        _dequantize_sums(sums.numpy(), self.offsets, scales, self.scales, self.bias)
        return sums.view(*inputs.shape[:-1], -1)


def _quantize_rows(values: np.ndarray, max_level: int) -> tuple[np.ndarray, np.ndarray]:
    levels, scales = np.empty(values.shape, np.uint8), np.empty(len(values), np.float32)
    _round_rows(values, values.view(np.int32), max_level, levels, scales)
    return levels, scales


@kernel
def _round_rows(values, bits, max_level, levels, scales):  # type: ignore[no-untyped-def]
    for row in range(len(values)):
        # Magnitudes have the order of their bit patterns, and an integer maximum vectorizes.
        max_bits = np.int32(1 << 24)
        for column in range(values.shape[1]):
            max_bits = max(max_bits, np.int32(bits[row, column] & np.int32(0x7FFFFFFF)))
        scales[row] = np.int32(max_bits).view(np.float32) / np.float32(max_level)
        inverse = np.float32(1) / scales[row]
        for column in range(values.shape[1]):
            level = np.int32(np.rint(values[row, column] * inverse))
            levels[row, column] = np.uint8(level + np.int32(_ZERO_POINT))


@kernel
def _dequantize_sums(sums, offsets, row_scales, column_scales, bias):  # type: ignore[no-untyped-def]
    for row in range(len(sums)):
        scale = row_scales[row]
        for column in range(sums.shape[1]):
            centered_sum = sums[row, column] - offsets[column]
            sums[row, column] = centered_sum * scale * column_scales[column] + bias[column]
