"""The device that a job computes on."""

import logging
import os
import threading
import timeit
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor

from conceptgrid.engine.machine import GPUS_VARIABLE

log = logging.getLogger(__name__)

# torch has one precision for all threads, so whichever ends last restores what the first found.
_precisions: list[list[str]] = []
_switching = threading.Lock()


def pick_device() -> torch.device:
    """Return the machine's accelerator, unless the job was given none."""
    given = os.environ.get(GPUS_VARIABLE)
    found = None if given == "0" else torch.accelerator.current_accelerator(check_available=True)
    if found is None and given not in (None, "0"):
        _warn(
            f"this job was given a GPU, but torch {torch.__version__} finds none, so it runs on "
            "the CPU. Install a build of torch for your GPU, or set `compute.gpu: false`."
        )
    return found or torch.device("cpu")


def placement(gpus: int) -> dict[str, Any]:
    """Return the arguments with which `from_pretrained` puts each weight straight on its device."""
    device = pick_device()
    if device.type == "cpu":
        return {}
    if (count := min(gpus, torch.accelerator.device_count())) == 1:
        return {"device_map": {"": device}}
    # Without an entry for the CPU, a model that does not fit is refused, and not run there.
    free = {n: torch.get_device_module(device).mem_get_info(n)[0] for n in range(count)}
    return {"device_map": "balanced", "max_memory": free}


def warn_if_slow(dtype: torch.dtype, device: torch.device) -> None:
    """Time a product in 16 bits and warn if it is slow. Most processors only emulate them."""
    if device.type != "cpu" or dtype == torch.float32:
        return
    if _product_seconds(dtype) > _product_seconds(torch.float32):
        _warn(
            f"{str(dtype).removeprefix('torch.')} is slower than float32 on this processor. Unless "
            "you need to save memory, remove the model's `dtype`."
        )


@cache
def _product_seconds(dtype: torch.dtype) -> float:
    x = torch.ones(512, 512, dtype=dtype)
    return min(timeit.repeat(lambda: torch.nn.functional.linear(x, x), number=1, repeat=5))


@cache
def _warn(text: str) -> None:
    log.warning(f"Warning: {text}")


@contextmanager
def full_precision() -> Iterator[None]:
    """Within it, there are no gradients, and products of float32 use neither TF32 nor bfloat16."""
    libraries: list[Any] = [torch.backends.cuda, torch.backends.mkldnn]
    backends = [library.matmul for library in libraries]
    with _switching:
        _precisions.append([backend.fp32_precision for backend in backends])
        for backend in backends:
            backend.fp32_precision = "ieee"
    try:
        with torch.no_grad():
            yield
    finally:
        with _switching:
            for backend, precision in zip(backends, _precisions.pop(), strict=True):
                backend.fp32_precision = precision


def add_rows(sums: Tensor, labels: Tensor, x: Tensor) -> Tensor:
    """Do `sums[labels] += x` in a fixed order, which takes another call on each kind of device."""
    if sums.device.type in ("cpu", "mps"):
        return sums.index_add_(0, labels, x)
    return sums.index_put_((labels,), x, accumulate=True)
