"""Many passes over the same inputs, of which the layers below an edit run only once."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from conceptgrid.models.forward import editing, forward
from conceptgrid.models.products import fastest_products
from conceptgrid.models.runtime import Runtime


class Resumer:
    """For edits at `layer`. Where blocks pass on more than their states, they all run each time."""

    def __init__(self, runtime: Runtime, layer: int) -> None:
        self._model, self._traits = runtime.model, replace(runtime.traits, parts=None)
        self._start = layer - (runtime.traits.parts is not None)
        self._blocks = list(self._traits.blocks or ())[: self._start]
        self._outputs: dict[Any, Any] = {}
        ids, last = torch.arange(5, 11)[None], self._traits.depth
        with ExitStack() as hooks:
            for block in self._blocks:
                hooks.enter_context(block.register_forward_hook(self._note))
            expected = self._state(ids, None, last)
        self.skips = False
        with suppress(Exception), self.resuming(self.below(ids, None), self._blocks):
            self.skips = torch.equal(self._state(ids, None, last), expected)

    def below(self, ids: Tensor, mask: Tensor | None) -> Tensor:
        """(batch, pieces, width) what a pass can resume from. Any of its rows will do."""
        return self._state(ids, mask, self._start)

    @contextmanager
    def resuming(self, state: Tensor, blocks: list[Any] | None = None) -> Iterator[None]:
        """Meanwhile, the model must be given the inputs that `state` is of."""
        with ExitStack() as changes:
            changes.enter_context(
                editing(self._traits, {self._start: lambda x: state.to(x, copy=True)})
            )
            for block in blocks or (self._blocks if self.skips else []):
                changes.enter_context(patch.object(block, "forward", partial(self._pass, block)))
            yield

    def _state(self, ids: Tensor, mask: Tensor | None, layer: int) -> Tensor:
        with torch.no_grad(), fastest_products():
            return forward(self._model, self._traits, ids, mask, [layer])[0][layer]

    def _note(self, block: Any, _args: Any, output: Any) -> None:
        self._outputs[block] = len(output) if isinstance(output, tuple) else 0

    def _pass(self, block: Any, *args: Any, **kwargs: Any) -> Any:
        state, count = args[0] if args else kwargs["hidden_states"], self._outputs[block]
        return (state, *[None] * (count - 1)) if count else state
