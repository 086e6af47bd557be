"""Functions that the tests of layers and networks share."""

import numpy as np
import torch
from scipy import sparse

from textweave.classifier.config import create_config
from textweave.classifier.training import build_dataset
from textweave.dataset.labels import LabeledRows
from textweave.models.neural.model import TrainingData
from textweave.models.registry import get_model
from textweave.nn.device import seed_torch
from textweave.nn.layers import SparseAdjacency
from textweave.runtime.device import use_device


def create_training(name, corpus, encoder=None, **options):
    """The model's untrained training module over all of `corpus`, in evaluation mode."""
    config = create_config(name, encoder=encoder, options={"hidden": 16} | options)
    dataset = build_dataset(config, [LabeledRows(corpus.texts, corpus.labels)])
    with use_device("cpu"), seed_torch(0):
        return get_model(name).create_training(TrainingData.from_dataset(dataset), config).eval()


def create_random_adjacency(row_count, column_count, seed):
    """A sparse adjacency, and the same matrix as a dense tensor."""
    matrix = sparse.random(row_count, column_count, 0.4, "csr", np.float32, rng=seed)
    return SparseAdjacency.from_scipy(matrix), torch.tensor(matrix.toarray())


def to_dense(adjacency):
    return adjacency @ torch.eye(adjacency.column_count)


def create_clustered_vectors(text_count, copy_count, noise):
    """Row `i` is a near-duplicate of text `i % text_count`."""
    rng = np.random.default_rng(0)
    vectors = np.tile(rng.standard_normal((text_count, 96)), (copy_count, 1))
    return (vectors + noise * rng.standard_normal(vectors.shape)).astype(np.float32)
