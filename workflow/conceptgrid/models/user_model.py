"""A transformers model that the user has loaded, and that we leave as we found it."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import torch

from conceptgrid.errors import InputError
from conceptgrid.models.forward import Traits
from conceptgrid.models.loading.checkpoints import encoder_of
from conceptgrid.models.traits import at_site, try_out

INSPECTING = ContextVar("inspecting", default=False)
"""Whether we are calling the model to learn about it. The user's steering must then stay out."""


class _Uncompiled:
    """Meanwhile, all that `torch.compile` has compiled runs as plain Python, and keeps its graphs.

    A compiled graph ignores hooks that are added later, and keeps those that are removed. Torch has
    one such switch for the whole process, so the last thread to leave sets it back.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._stance = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._stance.enter_context(torch.compiler.set_stance("force_eager"))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._stance.close()


UNCOMPILED = _Uncompiled()


def unwrapped(model: Any) -> Any:
    """The transformers model inside the wrappers of `torch.compile` and PEFT."""
    if hasattr(model, "_orig_mod") and "_orig_mod" in model._modules:
        return unwrapped(model._orig_mod)
    inner = model.get_base_model() if hasattr(model, "get_base_model") else model
    return model if inner is model else unwrapped(inner)


@contextmanager
def trying(model: Any, site: str = "residual") -> Iterator[tuple[Any, Traits]]:
    """The part that reads text, and its traits. Meanwhile there is no dropout and no gradient."""
    if not hasattr(model, "base_model"):
        raise InputError(f"Give a transformers model, not a {type(model).__name__}.")
    model = encoder_of(unwrapped(model))
    training = [module for module in model.modules() if module.training]
    token = INSPECTING.set(True)
    try:
        with torch.no_grad(), UNCOMPILED:
            traits = try_out(model.eval())
            yield model, traits if site == "residual" else at_site(model, traits, site)
    finally:
        INSPECTING.reset(token)
        for module in training:
            module.training = True
