"""Faster arithmetic for a forward pass.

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
_SMALLEST_PRODUCT = 2**25


class ThroughOneDnn(TorchFunctionMode):
    def __torch_function__(
        self, function: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        if function is functional.linear and not kwargs and _suits(*args[:2]):
            return function(args[0].contiguous().to_mkldnn(), *args[1:]).to_dense()
        return function(*args, **(kwargs or {}))


def fastest_products() -> AbstractContextManager[Any]:
    return ThroughOneDnn() if _mkl_is_slow() else nullcontext()


def fuse_gelu(model: Any) -> None:
    """GPT-2 spells its activation out in eight passes over memory; PyTorch has it as one."""
    for module in list(model.modules()):
        for name, child in module.named_children():
            if type(child).__name__ == "NewGELUActivation":
                setattr(module, name, torch.nn.GELU(approximate="tanh"))


def _suits(states: Tensor, weight: Tensor) -> bool:
    return (
        states.is_cpu
        and states.dtype == weight.dtype == torch.float32
        and weight.ndim == 2
        and states.numel() * len(weight) >= _SMALLEST_PRODUCT
        and not torch.is_grad_enabled()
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
