"""Makes many passes over the same inputs, and runs the layers below an edit only once."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn

from conceptgrid.models.forward import editing, forward
from conceptgrid.models.products import fastest_products
from conceptgrid.models.runtime import Runtime


class Resumer:
    """Resumes passes at `layer`, from a state that was computed before.

    Attributes:
        skips: Whether the blocks below are left out. They cannot be if they pass on more than
            their states, and then the results are the same but take longer.
    """

    def __init__(self, runtime: Runtime, layer: int) -> None:
        self._model, self._traits = runtime.model, replace(runtime.traits, parts=None)
        self._start = layer - (runtime.traits.parts is not None)
        self._blocks = list(self._traits.blocks or ())[: self._start]
        self._tuple_sizes: dict[nn.Module, int] = {}
        """The length of the tuple that each block returns, or 0 if it returns the bare state."""
        ids, last = torch.arange(5, 11)[None], self._traits.depth
        with ExitStack() as hooks:
            for block in self._blocks:
                hooks.enter_context(block.register_forward_hook(self._note_output))
            expected = self._state(ids, None, last)
        self.skips = False
        with suppress(Exception), self.resuming(self.below(ids, None), self._blocks):
            self.skips = torch.equal(self._state(ids, None, last), expected)

    def below(self, ids: Tensor, mask: Tensor | None, types: Tensor | None = None) -> Tensor:
        """Return the (batch, pieces, width) state to resume from. Any of its rows will do."""
        return self._state(ids, mask, self._start, types)

    @contextmanager
    def resuming(self, state: Tensor, blocks: list[nn.Module] | None = None) -> Iterator[None]:
        """Within it, passes start from `state`. The model must be given that state's inputs."""
        with ExitStack() as changes:
            changes.enter_context(
                editing(self._traits, {self._start: lambda x: state.to(x, copy=True)})
            )
            for block in blocks or (self._blocks if self.skips else []):
                changes.enter_context(
                    patch.object(block, "forward", partial(self._pass_through, block))
                )
            yield

    def _state(
        self, ids: Tensor, mask: Tensor | None, layer: int, types: Tensor | None = None
    ) -> Tensor:
        with torch.no_grad(), fastest_products():
            return forward(self._model, self._traits, ids, mask, [layer], types=types)[0][layer]

    def _note_output(self, block: nn.Module, _args: tuple, output: object) -> None:
        self._tuple_sizes[block] = len(output) if isinstance(output, tuple) else 0

    def _pass_through(self, block: nn.Module, *args: Any, **kwargs: Any) -> Tensor | tuple:
        state, count = args[0] if args else kwargs["hidden_states"], self._tuple_sizes[block]
        return (state, *[None] * (count - 1)) if count else state
