"""The model contract on CUDA. `test_contract.py` also runs there, because its device is auto."""

import gc
from contextlib import contextmanager
from dataclasses import fields

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from scipy import sparse
from torch.testing import assert_close

from textweave import TextweaveError, evaluate, load
from textweave.models.registry import get_model, list_model_names
from textweave.nn.layers import SparseAdjacency

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="CUDA is not available")

DEVICE = "cuda"
NETWORK_NAMES = [
    name
    for name in list_model_names()
    if "learning_rate" in {field.name for field in fields(get_model(name).options_type)}
]


@pytest.fixture(autouse=True)
def disable_embedding_cache(monkeypatch):
    monkeypatch.setenv("TEXTWEAVE_CACHE", "")


def get_global_state():
    return (
        torch.get_rng_state().tolist(),
        torch.cuda.get_rng_state().tolist(),
        torch.are_deterministic_algorithms_enabled(),
        torch.backends.cudnn.conv.fp32_precision,
    )


@contextmanager
def forbid_new_allocations():
    """The allocator can still reuse the free parts of segments that are in use."""
    gc.collect()
    torch.cuda.empty_cache()
    original_fraction = torch.cuda.get_per_process_memory_fraction()
    torch.cuda.set_per_process_memory_fraction(1e-6)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(original_fraction)


@pytest.mark.parametrize("multilabel", [False, True], ids=["inductive", "multilabel-transductive"])
@pytest.mark.parametrize("name", [*NETWORK_NAMES, "weave+encoder"])
def test_fit_is_reproducible_and_agrees_with_cpu(
    name, multilabel, create_classifier, corpus, multilabel_corpus, tmp_path
):
    data = multilabel_corpus if multilabel else corpus
    options = {"int8": False} if name == "weave+encoder" else {}  # Only the CPU quantizes.
    expected_state, saved_arrays = get_global_state(), []
    for directory in (tmp_path / "first", tmp_path / "second"):
        model = create_classifier(name, **options).set_params(device=DEVICE)
        model.fit(data.texts, data.labels, unlabeled=data.test_texts if multilabel else ())
        model.save(directory)
        saved_arrays.append(load_file(next(directory.glob("*.safetensors"))))
    assert get_global_state() == expected_state
    np.testing.assert_equal(*saved_arrays)

    scores = evaluate(model, data.test_texts, data.test_labels)
    assert scores["micro_f1" if multilabel else "accuracy"] > 0.55
    cpu_model = load(directory).set_params(device="cpu")
    for texts in ([*data.test_texts, "", "handler " * 300], [""]):
        np.testing.assert_allclose(
            cpu_model.predict_proba(texts), model.predict_proba(texts), atol=1e-4
        )


def test_sparse_product_with_long_rows_agrees_with_cpu():
    matrix = sparse.random(300, 1000, 0.5, "csr", np.float32, rng=0)

    def compute_results(device):
        generator = torch.Generator().manual_seed(0)
        features = torch.rand(1000, 40, generator=generator).to(device).requires_grad_()
        edge_weights = torch.tensor(matrix.data, device=device, requires_grad=True)
        product = SparseAdjacency.from_scipy(matrix, device).matmul(features, edge_weights)
        return product, *torch.autograd.grad(product.square().sum(), [features, edge_weights])

    assert_close(
        compute_results(DEVICE), compute_results("cpu"), check_device=False, rtol=1e-4, atol=0
    )


def test_exhausted_memory_raises_a_clear_error(create_classifier, corpus):
    model = create_classifier("textgcn", hidden=20_000, epochs=1).set_params(device=DEVICE)
    with forbid_new_allocations(), pytest.raises(TextweaveError, match="Out of memory"):
        model.fit(corpus.texts, corpus.labels)
    assert not torch.are_deterministic_algorithms_enabled()
    model.fit(corpus.texts, corpus.labels)
    with forbid_new_allocations(), pytest.raises(TextweaveError, match="Out of memory"):
        model.predict([f"log {index}" for index in range(10_000)])
    assert len(model.predict(corpus.texts)) == len(corpus.texts)
