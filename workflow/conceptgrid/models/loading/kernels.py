"""Keeps kernels from the hub out of a model, as they are code that nobody has agreed to run."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, NoReturn
from unittest.mock import patch

if TYPE_CHECKING:
    from torch import nn
    from transformers import PreTrainedConfig

# These ways to compute need nothing but torch. None lets transformers choose among them.
_BUILT_IN = {
    "_attn_implementation": (None, "eager", "sdpa"),
    "_experts_implementation": (None, "eager", "grouped_mm", "batched_mm"),
}


def use_built_in_code(config: "PreTrainedConfig") -> None:
    """Remove any kernel that a config names. It only computes faster what torch computes too."""
    for key, built_in in _BUILT_IN.items():
        if getattr(config, key, None) not in built_in:
            setattr(config, key, None)
    for name in config.sub_configs:
        if part := getattr(config, name, None):
            use_built_in_code(part)


@contextmanager
def no_hub_kernels(allowed: bool = False) -> Iterator[None]:
    """Within it, asking for a kernel fails as if there were none for this machine.

    Most libraries then use torch. bitsandbytes asks on import, and RWKV when it is built, and
    neither heeds transformers' `use_kernels` or `USE_HUB_KERNELS`.
    """
    names = ("transformers.integrations.hub_kernels.get_kernel_hub", "kernels.get_kernel")
    with ExitStack() as patches:
        # A bare GPU machine lacks the package, and nothing can be fetched without it.
        for name in () if allowed or not find_spec("kernels") else names:
            patches.enter_context(patch(name, _refuse))
        yield


def keep_hub_kernels_out(module: "nn.Module") -> None:
    """Refuse kernels while the module runs, since some quantised layers ask on their first use."""
    module.forward = no_hub_kernels()(module.forward)


def _refuse(name: str, *_: object, **__: object) -> NoReturn:
    raise NeedsKernel(
        f"it needs the kernel {name}, which is code from the hub. If you trust that, set "
        "`remote_code: true` in the model's entry."
    )


class NeedsKernel(FileNotFoundError):
    """transformers takes this type of error to mean that it should do without."""
