import shutil

import numpy as np
import pytest

from textweave import TextweaveError, load
from textweave.serialization.directory import read_directory, write_directory


@pytest.fixture
def model_directory(demo_directory, tmp_path):
    return shutil.copytree(demo_directory / "model", tmp_path / "model")


def iterate_arrays(tree):
    for key, value in tree.items():
        if isinstance(value, np.ndarray):
            yield tree, key
        elif isinstance(value, dict):
            yield from iterate_arrays(value)


@pytest.mark.parametrize(
    "corrupt",
    [lambda array: array[:-1], lambda array: array.astype(np.int16), lambda array: array[None]],
)
def test_load_raises_on_invalid_array_with_valid_checksum(model_directory, corrupt):
    _, tree = read_directory(model_directory)
    for parent, key in iterate_arrays(tree):
        original, parent[key] = parent[key], corrupt(parent[key])
        write_directory(model_directory, tree)
        parent[key] = original
        if (key, corrupt(original).shape) != (
            "word_embeddings",
            (len(original) - 1, *original.shape[1:]),
        ):
            with pytest.raises(TextweaveError, match="damaged"):
                load(model_directory)
