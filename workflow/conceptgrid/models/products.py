"""Faster arithmetic for models and for distances.

torch multiplies with MKL, which leaves AVX-512 unused on AMD. oneDNN, which torch also carries,
uses it. The results differ by rounding only.
"""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

# Below this many multiplications, setting up a oneDNN kernel costs more than it saves.
_SMALLEST_PRODUCT = 2**24


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute `x @ weight.T + bias` with the faster library."""
    return (_through_onednn if _mkl_is_slow() else functional.linear)(x, weight, bias)


class ThroughOneDnn(TorchFunctionMode):
    """Within it, the products of a model's linear layers go through oneDNN."""

    def __torch_function__(
        self,
        function: Callable,
        types: tuple[type, ...],
        args: tuple = (),
        kwargs: dict | None = None,
    ) -> Any:
        if function is functional.linear and not kwargs:
            return _through_onednn(*args)
        if function is torch.addmm and not kwargs and args[0].shape == args[2].shape[1:]:
            return _through_onednn(args[1], args[2].T, args[0])  # GPT-2 spells it so.
        return function(*args, **(kwargs or {}))


def fastest_products() -> AbstractContextManager[Any]:
    return ThroughOneDnn() if _mkl_is_slow() else nullcontext()


def fuse_gelu(model: torch.nn.Module) -> None:
    """Replace GPT-2's activation, which takes eight passes over memory, with PyTorch's own."""
    for module in list(model.modules()):
        for name, child in module.named_children():
            if type(child).__name__ == "NewGELUActivation":
                setattr(module, name, torch.nn.GELU(approximate="tanh"))


def _through_onednn(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    suits = (
        x.is_cpu
        and x.dtype == weight.dtype == torch.float32
        and weight.ndim == 2
        and x.numel() * len(weight) >= _SMALLEST_PRODUCT
        and not torch.is_autocast_enabled("cpu")
    )
    if not suits:
        return functional.linear(x, weight, bias)
    # It is reshaped out here, since a model may not edit a view that a Function made.
    return _Product.apply(x.reshape(-1, x.shape[-1]), weight, bias).view(*x.shape[:-1], -1)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(x, weight)
        # oneDNN crawls through a matrix with gaps, and takes a bias to have none.
        weight = weight if weight.T.is_contiguous() else weight.contiguous()
        bias = None if bias is None else bias.contiguous()
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), wanted = context.saved_tensors, context.needs_input_grad
        return (
            _through_onednn(gradient, weight.T) if wanted[0] else None,
            _through_onednn(gradient.T, x.T) if wanted[1] else None,
            gradient.sum(dim=0) if wanted[2] else None,
        )


@cache
def _mkl_is_slow() -> bool:
    if torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512":
        with suppress(OSError), Path("/proc/cpuinfo").open() as about:
            return "AuthenticAMD" in about.read(1000)
    return False


if _mkl_is_slow():
    # oneDNN and torch's wrapper each keep kernels for 1,024 shapes, so memory would grow with the
    # corpus. They read these limits at their first use.
    for _limit in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(_limit, "16")
