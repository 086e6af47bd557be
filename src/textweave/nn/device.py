"""Sets torch's device, thread count, precision and random state for a block, and restores them."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
import torch

from textweave.nn.device_probe import supports_networks
from textweave.runtime.device import selected_device
from textweave.runtime.errors import TextweaveError
from textweave.runtime.threads import get_thread_count

# From the CPU's allocator, the CUDA and MPS allocators, and cuBLAS or cuDNN
_OUT_OF_MEMORY_PATTERN = re.compile("allocate memory|out of memory|ALLOC(ATION)?_FAILED")

_random_state_lock = threading.RLock()


def get_current_device() -> torch.device:
    """An accelerator has an explicit index, so that it equals the `device` of its tensors."""
    name = selected_device.get()
    if name == "auto":
        name = _select_device_type()
    device_type, _, index = name.partition(":")
    if device_type == "cpu":
        return torch.device(name)
    if not (index or "0").isdecimal():
        raise TextweaveError(f"`device` must have the form cuda or cuda:0, not {name!r}.")
    if int(index or 0) >= torch.get_device_module(device_type).device_count():
        raise TextweaveError(
            f"This machine has no {name} device that torch can use. Try `device='cpu'`."
        )
    default_index = torch.cuda.current_device() if device_type == "cuda" else 0
    return torch.device(device_type, int(index or default_index))


def _select_device_type() -> str:
    if torch.cuda.is_available():
        return "cuda"
    if torch.backends.mps.is_available() and supports_networks(torch.device("mps", 0)):
        return "mps"
    return "cpu"


def copy_to_device(array: np.ndarray, device: torch.device | str) -> torch.Tensor:
    """On CUDA, the copy does not wait for queued kernels. On the CPU, memory is shared."""
    # CUDA stages pageable memory before it returns; MPS could read `array` after it is freed.
    return torch.from_numpy(array).to(device, non_blocking=torch.device(device).type == "cuda")


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@contextmanager
def configure_torch() -> Iterator[torch.device]:
    """Apply the thread limit, yield the current device, and translate out-of-memory errors."""
    original_thread_count = torch.get_num_threads()
    try:
        if (thread_count := get_thread_count()) < original_thread_count:
            torch.set_num_threads(thread_count)
        device = get_current_device()
        with _disable_cudnn_tf32() if device.type == "cuda" else nullcontext():
            yield device
    except RuntimeError as error:
        if not (
            isinstance(error, torch.OutOfMemoryError) or _OUT_OF_MEMORY_PATTERN.search(str(error))
        ):
            raise
        raise TextweaveError(
            "Out of memory. Lower the option batch_size, max_length or max_words, or choose a "
            "smaller encoder or another device."
        ) from None
    finally:
        if torch.get_num_threads() != original_thread_count:
            torch.set_num_threads(original_thread_count)


@contextmanager
def seed_torch(seed: int) -> Iterator[torch.device]:
    """Layers use torch's global generators, so seeded blocks are mutually exclusive."""
    with _random_state_lock, configure_torch() as device:
        accelerators = [] if device.type == "cpu" else [device]
        with torch.random.fork_rng(accelerators, device_type=device.type):
            generators = map(torch.Generator, [torch.device("cpu"), *accelerators])
            states = [generator.manual_seed(seed).get_state() for generator in generators]
            set_random_states(device, states)
            with _require_deterministic_kernels() if device.type == "cuda" else nullcontext():
                yield device


@contextmanager
def _disable_cudnn_tf32() -> Iterator[None]:
    """By default, cuDNN rounds the inputs of convolutions and LSTMs to 10 mantissa bits."""
    cudnn = torch.backends.cudnn
    with (
        _override_setting(cudnn.conv, "fp32_precision", "ieee"),  # type: ignore[attr-defined]
        _override_setting(cudnn.rnn, "fp32_precision", "ieee"),
    ):
        yield


@contextmanager
def _require_deterministic_kernels() -> Iterator[None]:
    """By default, CUDA's scatter, index and attention gradients are summed in a random order."""
    original_mode = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("error")  # With "warn", attention stays nondeterministic.
    try:
        with (
            _override_setting(torch.backends.cudnn, "benchmark", False),
            # No network reads uninitialized memory, and filling it costs a kernel for each tensor.
            _override_setting(torch.utils.deterministic, "fill_uninitialized_memory", False),
        ):
            yield
    finally:
        torch.set_deterministic_debug_mode(original_mode)


@contextmanager
def _override_setting(owner: object, name: str, value: object) -> Iterator[None]:
    """Only the block that changed the setting restores it, so blocks in threads may overlap."""
    original_value = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if original_value != value:
            setattr(owner, name, original_value)


def get_random_states(device: torch.device) -> list[torch.Tensor]:
    """Return the state of the CPU's generator, then that of `device` if it is an accelerator."""
    states = [torch.get_rng_state()]
    if device.type != "cpu":
        states.append(torch.get_device_module(device.type).get_rng_state(device))
    return states


def set_random_states(device: torch.device, states: list[torch.Tensor]) -> None:
    torch.set_rng_state(states[0])
    if device.type != "cpu":
        torch.get_device_module(device.type).set_rng_state(states[1], device)
