import pytest
import torch

from conceptgrid.models.products import ThroughOneDnn


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
@pytest.mark.parametrize("bias", [True, False])
def test_onednn_gives_the_same_products(bias):
    layer, states = torch.nn.Linear(512, 512, bias), torch.randn(40, 8, 512).transpose(0, 1)
    with torch.no_grad():
        expected = layer(states)
        with ThroughOneDnn():
            torch.testing.assert_close(layer(states), expected)
