import numpy as np
import pytest
import torch
from torch.testing import assert_close

from textweave.nn.layers import (
    BidirectionalLstm,
    FastDropout,
    LayerMixing,
    LinearFusion,
)


def test_dropout_zeroes_its_rate_and_preserves_mean_in_training_only():
    layer, ones = FastDropout(0.3), torch.ones(200_001)
    dropped = layer(ones)
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
    assert torch.equal(layer.eval()(ones), ones)


def test_bidirectional_lstm_matches_torch_on_unpadded_texts():
    layer, reference = BidirectionalLstm(4, 3), torch.nn.LSTM(4, 3, bidirectional=True)
    backward = {f"{key}_reverse": x for key, x in layer.backward_lstm.state_dict().items()}
    reference.load_state_dict(layer.forward_lstm.state_dict() | backward)
    vectors, lengths = torch.randn(2, 5, 4), torch.tensor([5, 2])
    states = layer(vectors, torch.arange(5) < lengths[:, None])
    for row, length in enumerate(lengths):
        assert_close(states[row, :length], reference(vectors[row, :length])[0])


def test_layer_mixing_is_softmax_weighted_sum():
    layers = torch.randn(4, 3, 5)
    expected = (layers[:, 0] + layers[:, 1] + 2 * layers[:, 2]) / 4
    assert_close(LayerMixing(3, last_layer_score=np.log(2))(layers), expected)


def test_linear_fusion_starts_as_identity_on_primary_features():
    layer, primary, secondary = LinearFusion(4, 2), torch.randn(3, 4), torch.randn(3, 2)
    expected = primary + secondary @ layer.weight[:, 4:].T
    assert_close(layer(torch.cat([primary, secondary], 1)), expected)
