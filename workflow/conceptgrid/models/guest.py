"""A transformers model that the user has loaded, and that we leave as we found it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from conceptgrid.errors import InputError
from conceptgrid.models.forward import Traits
from conceptgrid.models.loading import encoder_of
from conceptgrid.models.trial import at_site, try_out


@contextmanager
def trying(model: Any, site: str = "residual") -> Iterator[tuple[Any, Traits]]:
    """The part that reads text, and its traits. Meanwhile there is no dropout and no gradient."""
    if not hasattr(model, "base_model"):
        raise InputError(f"Give a transformers model, not a {type(model).__name__}.")
    model = encoder_of(model.get_base_model() if hasattr(model, "get_base_model") else model)
    training = [module for module in model.modules() if module.training]
    try:
        with torch.no_grad():
            traits = try_out(model.eval())
            yield model, traits if site == "residual" else at_site(model, traits, site)
    finally:
        for module in training:
            module.training = True
