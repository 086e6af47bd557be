"""Row weights must be representable as float32, in which a dataset stores them."""

import pytest

from textweave.dataset.labels import LabeledRows
from textweave.runtime.errors import TextweaveError


def test_from_columns_raises_on_weight_that_overflows():
    with pytest.raises(TextweaveError, match=r"sample_weight .* at most 3\.4e\+38"):
        LabeledRows.from_columns(["a", "b"], [0, 1], weights=[1, 1e39])


def test_from_columns_drops_weight_that_underflows():
    rows = LabeledRows.from_columns(["a", "b", "c"], [0, 1, 0], weights=[1e-50, 1e-30, 0])
    assert (rows.texts, rows.weights) == (["b"], [1e-30])


@pytest.mark.parametrize("weights", [[0, 0, 0], [0, 1e-50, 1]])
def test_from_columns_raises_if_every_labeled_row_has_zero_weight(weights):
    with pytest.raises(TextweaveError, match="sample_weight is zero"):
        LabeledRows.from_columns(["a", "b", "c"], [0, 1, None], weights=weights)
