"""What a model allows, found by trying it once. Nothing here knows an architecture by name."""

from contextlib import ExitStack
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from conceptgrid.errors import InputError
from conceptgrid.models.devices import full_precision
from conceptgrid.models.forward import Traits, forward

_ROUNDING = 2e-5


@full_precision()
def try_out(model: Any, as_hidden_states: bool = False) -> Traits:
    body, ids = model.base_model, _some_ids(model)
    dtype = body.get_input_embeddings().weight.dtype
    # The first two differ only in their second half, and the others in what is masked there.
    rows = torch.cat([ids, torch.cat([ids[:, :3], ids[:, :3]], 1)] * 2)
    mask = (torch.arange(6) < torch.tensor([[6], [6], [3], [3]])).to(ids)
    try:
        output = body(input_ids=ids, attention_mask=mask[:1], output_hidden_states=True)
    except RuntimeError as error:
        if dtype == torch.float32 or isinstance(error, torch.OutOfMemoryError):
            raise
        raise InputError(
            f"This {model.config.model_type} model fails in {dtype}: {error}. Remove `dtype`."
        ) from None
    expected = [state[0] if state.ndim == 4 else state for state in output.hidden_states]
    if output.hidden_states[-1].ndim == 4:  # Several streams, before they are joined.
        expected[-1] = output.last_hidden_state
    starts = body(input_ids=rows, attention_mask=mask).last_hidden_state[:, :3]
    half = body(input_ids=ids[:, :3], attention_mask=mask[:1, :3]).last_hidden_state[0]
    # Rows of one batch round alike. In 16 bits, inputs of two lengths do not.
    causal = _same(starts[0], starts[1]) or _same(starts[0], half)
    loose = max(_ROUNDING, 4 * torch.finfo(dtype).eps)
    masks = _same(starts[2], starts[3]) and _same(starts[2], half, loose)
    plain = Traits(len(expected) - 1, causal or masks, causal)

    def gives_the_layers(traits: Traits) -> bool:
        try:
            states, _ = forward(body, traits, ids, layers=range(len(expected)))
        except (KeyError, AttributeError, InputError):  # They are not all called with the states.
            return False
        # The `hidden_states` of Mamba and RWKV lack the embeddings, and so are all one too early.
        shifted = [states[0], *expected[:-2], expected[-1]]
        ways = [expected] if as_hidden_states else [expected, shifted]
        return any(all(map(_same, states.values(), way)) for way in ways)

    candidates = (
        replace(plain, blocks=blocks, top=body.get_submodule(".".join(name.split(".")[:-up])))
        for name, blocks in body.named_modules()
        if isinstance(blocks, nn.ModuleList) and len(blocks) == plain.depth
        for up in range(1, name.count(".") + 2)
    )
    return next(filter(gives_the_layers, candidates), plain)


class _Call(NamedTuple):
    """A module, with the last piece's vector as it came in and as it went out."""

    module: nn.Module
    before: Tensor | None
    after: Tensor


@full_precision()
def at_site(model: Any, traits: Traits, site: str) -> Traits:
    """Traits by which layer n is what the attention or the MLP of block n adds to the residual."""
    parts = {}
    for layer, calls in enumerate(_calls(model, traits), 1):
        if pair := _summands(calls, torch.finfo(model.base_model.dtype).eps):
            parts[layer] = pair[site == "mlp"].module
    if not parts or len(parts) < traits.depth:
        raise InputError(
            f"The blocks of this {model.config.model_type} model do not just add an attention and "
            f"an MLP to the residual, so it has no site {site!r}. Use `sites: [residual]`."
        )
    return replace(traits, parts=parts)


def _calls(model: Any, traits: Traits) -> list[list[_Call]]:
    """For each block, its modules that give states, as they end. The block itself is the last."""
    found: list[list[_Call]] = [[] for _ in traits.blocks or ()]
    ids = _some_ids(model)

    def last(value: Any) -> Tensor | None:
        value = value[0] if isinstance(value, tuple) and value else value
        fits = isinstance(value, Tensor) and value.shape[:-1] in (ids.shape, ids.shape[1:])
        return value.flatten(0, -2)[-1].float().cpu().clone() if fits else None

    with ExitStack() as hooks:
        for block, calls in zip(traits.blocks or (), found, strict=True):
            given: dict[nn.Module, Tensor | None] = {}

            def begin(module: nn.Module, args: tuple, kwargs: Any, given: Any = given) -> None:
                given[module] = last(args or kwargs.get("hidden_states"))

            def end(module: nn.Module, _: Any, out: Any, own: Any = (calls, given)) -> None:
                if (after := last(out)) is not None:
                    own[0].append(_Call(module, own[1][module], after))

            for module in block.modules():
                hooks.enter_context(module.register_forward_pre_hook(begin, with_kwargs=True))
                hooks.enter_context(module.register_forward_hook(end))
        model.base_model(input_ids=ids, attention_mask=torch.ones_like(ids))
    return found


def _summands(calls: list[_Call], eps: float) -> tuple[_Call, _Call] | None:
    """The two outputs that lead from the block's input to its output. A norm may follow a sum."""
    if not calls or (start := calls[-1].before) is None:
        return None
    end, modules = calls[-1].after, [call.module for call in calls]
    own = [c for c in calls[:-1] if c.after.shape == end.shape and modules.count(c.module) == 1]
    norms = [call for call in own if call.before is not None and call.before.shape == end.shape]

    def gap(a: Any, b: Tensor) -> float:
        return float((a - b).norm() / (a.norm() + start.norm()))

    def onwards(state: Tensor) -> list[Tensor]:
        return [state, *(call.after for call in norms if gap(call.before, state) <= 2 * eps)]

    def error(pair: tuple[_Call, _Call]) -> float:
        middles = onwards(start + pair[0].after)
        return min(gap(each, end) for h in middles for each in onwards(h + pair[1].after))

    best = min(combinations(own, 2), key=error, default=None)
    return best if best and error(best) <= 2 * eps else None


def _some_ids(model: Any) -> Tensor:
    body = model.base_model
    return torch.arange(5, 11, device=body.device)[None] % len(body.get_input_embeddings().weight)


def _same(a: Any, b: Tensor, share: float = _ROUNDING) -> bool:
    """Equal but for rounding."""
    if not isinstance(a, Tensor) or a.shape != b.shape:
        return False
    return bool((a.float() - b.to(a.device)).abs().max() <= share * b.abs().max().item())
