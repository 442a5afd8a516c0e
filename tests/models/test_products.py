import pytest
import torch
from transformers.pytorch_utils import Conv1D

from conceptgrid.models import products

pytestmark = pytest.mark.skipif(
    not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN"
)
LAYERS = {
    "with a bias": lambda: torch.nn.Linear(512, 384),
    "without": lambda: torch.nn.Linear(512, 384, False),
    "as in GPT-2": lambda: Conv1D(384, 512),
}


@pytest.mark.parametrize("name", LAYERS)
def test_onednn_gives_the_same_products_and_gradients(name):
    torch.manual_seed(0)
    layer, states = LAYERS[name](), torch.randn(40, 8, 512, requires_grad=True)

    def both():
        out = layer(states).div_(2).transpose(0, 1)  # Longformer edits in place.
        return out, torch.autograd.grad(out.sin().sum(), [states, *layer.parameters()])

    expected = both()
    with products.ThroughOneDnn(), torch.profiler.profile() as profile:
        found = both()
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-3)
    assert sum(event.name == "mkldnn::_linear_pointwise" for event in profile.events()) == 3


def test_operands_may_have_gaps(monkeypatch):
    monkeypatch.setattr(products, "_mkl_is_slow", lambda: True)
    x, weight, bias = (torch.randn(shape)[..., ::2] for shape in [(400, 1024), (384, 1024), 768])
    found = products.linear(x, weight, bias)
    torch.testing.assert_close(found, x @ weight.T + bias, rtol=1e-4, atol=1e-3)


def test_autocast_is_left_to_torch():
    with torch.autocast("cpu", torch.bfloat16), products.ThroughOneDnn():
        assert torch.nn.Linear(512, 512)(torch.randn(320, 512)).dtype == torch.bfloat16
