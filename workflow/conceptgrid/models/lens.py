"""The logit lens: which tokens a direction promotes, through the final norm and the head.

What lies between the last block and the output embeddings differs by architecture: a norm, a
projection, or a masked model's dense layer. So its slope is measured, by moving some states a
little along each axis. A direction then takes two matrix products.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from conceptgrid.models.forward import forward
from conceptgrid.models.loading.weights import NoHead
from conceptgrid.models.products import fastest_products
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.models.sources.start import start_facts
from conceptgrid.models.text.token_names import TokenNames

LOGITS_AT_ONCE = 2**24
_STATES, _ROWS_AT_ONCE = 32, 8192
# A step has this share of a state's length, which 16 bits can still tell from rounding.
_STEP = 0.05
# A masked model's head is far from linear, so its slope is taken at the states of real text.
_TEXT = (
    "When the rain stopped on Monday, two old friends walked slowly to the market in Lisbon, "
    "where they bought fresh bread and argued about whether it should cost 3 euros."
)


class _HeadReached(Exception):
    pass


class LogitLens:
    """Takes directions of any layer and site, as if they were added to the last block's output."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._tokenizer = runtime, runtime.splitter.tokenizer
        self._head = runtime.model.get_output_embeddings()
        self._names = TokenNames(self._tokenizer)
        self._slopes = self._measure_slopes()

    @classmethod
    def load(cls, source: ModelSource) -> Self:
        """Load a model's language head, and of a decoder only the first block. Raises `NoHead`."""
        source = replace(source, site="residual", gpus=1)
        if any("trained" in start_facts(each) for each in {source, source.whole()}):
            raise NoHead(f"Model {source.name!r} was last trained with another head.")
        if Runtime.load(source, deepest=0).traits.causal:
            return cls(Runtime.load(source, "causal", deepest=0))
        return cls(Runtime.load(source, "masked"))

    @torch.no_grad()
    def logit_changes(self, directions: np.ndarray, normed: bool) -> Tensor:
        """Return the (directions, vocabulary) rises of the logits, each row up to a factor.

        `normed` says that they are directions of the last layer, which follows the final norm.
        """
        slope, dtype = self._slopes[normed], self._runtime.model.dtype
        moved = torch.tensor(directions, dtype=torch.float32, device=slope.device) @ slope
        # At the size of a normed state, the change is not lost beside the head's bias.
        moved = nn.functional.normalize(moved, dim=1) * moved.shape[1] ** 0.5
        with fastest_products():
            logits = self._head(torch.cat([moved, torch.zeros_like(moved[:1])]).to(dtype)).float()
        return logits[:-1].sub_(logits[-1])

    def promoted(self, directions: np.ndarray, normed: bool, count: int) -> list[list[str]]:
        """Return the `count` tokens that each of the (units, width) directions raises most.

        Special tokens are left out. A direction of length 0 raises none.
        """
        found: list[list[str]] = []
        size = max(64, LOGITS_AT_ONCE // len(self._tokenizer))
        for start in range(0, len(directions), size):
            rises = self.logit_changes(directions[start : start + size], normed)
            found += self._names.most_raised(rises, count)
        return found

    @torch.no_grad()
    def _measure_slopes(self) -> dict[bool, Tensor]:
        """Return the slope from before the final norm, under False, and from after it."""
        traits = self._runtime.traits
        top = traits.top or self._runtime.model.base_model
        last = top if traits.blocks is None else traits.blocks[-1]
        before, after = self._states(last), self._states(top)
        slope = self._slope(top, after)
        lacks_norm = not traits.causal and torch.equal(before, after)  # As BERT does.
        return {False: slope if lacks_norm else self._slope(last, before), True: slope}

    def _slope(self, module: nn.Module, states: Tensor) -> Tensor:
        """Return the (width, head's width) mean change of the head's input along each axis."""
        width = states.shape[1]
        steps = _STEP * states.norm(dim=1).median() * torch.eye(width, device=states.device)
        slopes = []
        for some in steps.split(max(1, _ROWS_AT_ONCE // (2 * len(states)))):
            moved = torch.stack([some, -some])[:, :, None] + states
            given = self._head_input(module, moved.reshape(-1, width))
            forth, back = given.reshape(*moved.shape[:3], -1).mean(dim=2)
            slopes.append(forth - back)
        return torch.cat(slopes)

    def _states(self, module: nn.Module) -> Tensor:
        """Return the (states, width) outputs of `module` at which the slope is measured."""
        runtime, seen = self._runtime, []
        ids = self._tokenizer(_TEXT, truncation=True, max_length=runtime.splitter.limit).input_ids
        hook = module.register_forward_hook(lambda _, __, output: seen.append(_first(output)))
        with hook:
            forward(runtime.model, runtime.traits, torch.tensor([ids]))
        states = seen[-1].reshape(len(ids), -1).float()
        if not runtime.traits.causal:
            return states[1:-1][:_STATES]
        # Only a norm follows here. Around 0 its slope is its gains, as the usual logit lens has it.
        noise = torch.randn(_STATES, states.shape[1], generator=torch.Generator().manual_seed(0))
        return noise.to(states.device)

    def _head_input(self, module: nn.Module, states: Tensor) -> Tensor:
        """Return what the output embeddings are given if `module` puts out these (rows, width).

        The model reads one token, whose state is replaced by a whole batch of them.
        """
        model, seen = self._runtime.model, []

        def put(_module: nn.Module, _args: tuple, output: Any) -> Any:
            batch = states[:, None].to(_first(output))
            if hasattr(output, "last_hidden_state"):
                output.last_hidden_state = batch
                return output
            return batch if isinstance(output, Tensor) else (batch, *output[1:])

        def take(_module: nn.Module, args: tuple) -> None:
            seen.append(args[0])
            raise _HeadReached

        with (
            module.register_forward_hook(put, prepend=True),
            self._head.register_forward_pre_hook(take),
            fastest_products(),
            suppress(_HeadReached),
        ):
            forward(model, self._runtime.traits, torch.tensor([self._names.lead[-1:]]), head=True)
        return seen[0].reshape(len(states), seen[0].shape[-1]).float()


def _first(output: Any) -> Tensor:
    return output if isinstance(output, Tensor) else output[0]
