from contextlib import nullcontext
from unittest.mock import Mock

import pytest
import torch
import torch._dynamo  # The optimizer imports it, which fails while torch is mocked.

from textweave import TextweaveError
from textweave.nn import device, device_probe
from textweave.runtime.device import use_device

CPU = torch.device("cpu")


@pytest.fixture
def mock_mps(monkeypatch):
    """A machine with MPS and no CUDA. Returns the mock of the probe's training step."""
    run_step = device_probe._run_training_step
    training_step = Mock(side_effect=lambda _: run_step(CPU))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.mps, "device_count", lambda: 1)
    monkeypatch.setattr(device_probe, "_run_training_step", training_step)
    device_probe.supports_networks.cache_clear()
    yield training_step
    device_probe.supports_networks.cache_clear()


def test_auto_selects_mps_after_one_probe(mock_mps):
    random_state = torch.get_rng_state()
    with torch.inference_mode():
        assert device.get_current_device() == device.get_current_device() == torch.device("mps:0")
    assert [call.args[0].type for call in mock_mps.call_args_list] == ["mps", "cpu"]
    assert torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.parametrize(
    ("owner", "operation"),
    [(torch.nn.functional, "embedding_bag"), (torch, "segment_reduce"), (torch.optim, "AdamW")],
)
def test_auto_selects_cpu_if_mps_lacks_an_operation(mock_mps, monkeypatch, owner, operation):
    monkeypatch.setattr(owner, operation, Mock(side_effect=NotImplementedError))
    assert device.get_current_device() == CPU


def test_auto_selects_cpu_if_mps_computes_another_result(mock_mps):
    mock_mps.side_effect = [torch.zeros(2), torch.ones(2)]
    assert device.get_current_device() == CPU


def get_settings():
    return (
        torch.get_deterministic_debug_mode(),
        torch.utils.deterministic.fill_uninitialized_memory,
        torch.backends.cudnn.conv.fp32_precision,
        torch.backends.cudnn.rnn.fp32_precision,
    )


def test_seeded_block_on_cpu_changes_no_cuda_setting():
    expected = get_settings()
    with use_device("cpu"), device.seed_torch(0):
        assert get_settings() == expected


def test_seeded_block_on_cuda_is_deterministic_and_restores_settings(monkeypatch):
    monkeypatch.setattr(device, "get_current_device", lambda: torch.device("cuda:0"))
    monkeypatch.setattr(device, "set_random_states", Mock())
    monkeypatch.setattr(torch, "Generator", Mock())
    monkeypatch.setattr(torch.random, "fork_rng", Mock(return_value=nullcontext()))
    expected = get_settings()
    with pytest.raises(KeyboardInterrupt), device.seed_torch(0):
        assert get_settings() == (2, False, "ieee", "ieee")
        raise KeyboardInterrupt
    assert get_settings() == expected


@pytest.mark.parametrize(
    "message",
    [
        "CUDA error: out of memory",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "MPS backend out of memory (MPS allocated: 8.00 GB)",
    ],
)
def test_allocation_failures_are_translated(message):
    with pytest.raises(TextweaveError, match="Out of memory"), device.configure_torch():
        raise RuntimeError(message)
