"""What a model allows, found by trying it once. Nothing here knows an architecture by name."""

from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, combinations, compress, pairwise
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn

from conceptgrid.errors import InputError
from conceptgrid.models.devices import full_precision
from conceptgrid.models.forward import Traits, editing, forward
from conceptgrid.models.layers import BEFORE_FINAL_NORM

_ROUNDING = 2e-5


@full_precision()
def try_out(model: Any, as_hidden_states: bool = False) -> Traits:
    """Run the model on a few tokens, to find its blocks and whether it is causal.

    With `as_hidden_states`, layers are numbered as transformers' `hidden_states` number them, even
    where those lack the embeddings.
    """
    body, ids = model.base_model, _some_ids(model)
    dtype = body.get_input_embeddings().weight.dtype
    # Rows 0 and 1 differ only in their second half. Rows 2 and 3 are the same with it masked.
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
    if output.hidden_states[-1].ndim == 4:  # These are several streams that are not joined yet.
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
        except (KeyError, AttributeError, InputError):  # These modules are not the blocks.
            return False
        # The `hidden_states` of Mamba and RWKV lack the embeddings, and so are all one too early.
        shifted = [states[0], *expected[:-2], expected[-1]]
        ways = [expected] if as_hidden_states else [expected, shifted]
        return any(all(map(_same, states.values(), way)) for way in ways)

    def passes_edits_on(traits: Traits) -> bool:
        copies: list[Tensor] = []

        def copied(state: Tensor) -> Tensor:  # Other threads may be using the model.
            copies.append(copy := state.clone())
            return copy

        with editing(traits, {traits.depth: copied}):
            last = body(input_ids=ids, attention_mask=mask[:1]).last_hidden_state
        return any(last is copy for copy in copies)

    candidates = (
        replace(plain, blocks=blocks, top=body.get_submodule(".".join(name.split(".")[:-up])))
        for name, blocks in body.named_modules()
        if isinstance(blocks, nn.ModuleList) and len(blocks) == plain.depth
        for up in range(1, name.count(".") + 2)
    )
    readable = filter(gives_the_layers, candidates)
    if (innermost := next(readable, None)) is None:
        return plain
    # DeBERTa takes its output from its encoder's list of all layers, so an edit there is lost.
    return next(filter(passes_edits_on, chain([innermost], readable)), innermost)


class _Call(NamedTuple):
    """One call of a module, with the last token's (width,) vector in its input and its output."""

    module: nn.Module
    before: Tensor | None
    after: Tensor


@full_precision()
def at_site(model: Any, traits: Traits, site: str) -> Traits:
    """Return traits with which every layer is read and edited at this site.

    At "attention" and "mlp", layer n is what that part of block n adds to the residual stream.
    At "before_final_norm" it is the output of block n, which differs from the usual layer n only
    in the last block.
    """
    if site == BEFORE_FINAL_NORM:
        return replace(traits, parts=_whole_blocks(model, traits))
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


def _whole_blocks(model: Any, traits: Traits) -> dict[int, nn.Module]:
    """Return the block of each layer, after checking that blocks give the residual stream."""
    ends = [calls[-1] for calls in _calls(model, traits) if calls]
    blocks = list(traits.blocks or ())
    chained = all(_same(later.before, earlier.after) for earlier, later in pairwise(ends))
    if not (blocks and chained and [call.module for call in ends] == blocks):
        raise InputError(
            f"The blocks of this {model.config.model_type} model do not each return the residual "
            "stream, so it cannot be read before its final norm. Choose an autoencoder of an "
            "earlier block."
        )
    return dict(enumerate(blocks, 1))


def _calls(model: Any, traits: Traits) -> list[list[_Call]]:
    """List for each block the calls of its modules that return states.

    They are in the order in which they end, so the block's own call comes last.
    """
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
    """Find the two calls whose outputs, added to the block's input, give the block's output.

    A norm may follow each sum. The result is None if no two calls do that.
    """
    if not calls or (start := calls[-1].before) is None:
        return None
    end, modules = calls[-1].after, [call.module for call in calls]
    own = [c for c in calls[:-1] if c.after.shape == end.shape and modules.count(c.module) == 1]
    norms = [call for call in own if call.before is not None and call.before.shape == end.shape]

    inputs = torch.stack([start, *(cast(Tensor, call.before) for call in norms)])[1:]
    size = start.norm()

    def gaps(states: Tensor, other: Tensor) -> Tensor:
        return (states - other).norm(dim=-1) / (states.norm(dim=-1) + size)

    def onwards(state: Tensor) -> list[Tensor]:
        is_given = (gaps(inputs, state) <= 2 * eps).tolist()
        return [state, *(call.after for call in compress(norms, is_given))]

    middles = {call.module: onwards(start + call.after) for call in own}

    def error(pair: tuple[_Call, _Call]) -> float:
        sums = (middle + pair[1].after for middle in middles[pair[0].module])
        return min(float(gaps(each, end)) for state in sums for each in onwards(state))

    best = min(combinations(own, 2), key=error, default=None)
    return best if best and error(best) <= 2 * eps else None


def _some_ids(model: Any) -> Tensor:
    body = model.base_model
    return torch.arange(5, 11, device=body.device)[None] % len(body.get_input_embeddings().weight)


def _same(a: Any, b: Tensor, share: float = _ROUNDING) -> bool:
    """Whether `a` is a tensor that differs from `b` by at most this share of its largest value."""
    if not isinstance(a, Tensor) or a.shape != b.shape:
        return False
    return bool((a.float() - b.to(a.device)).abs().max() <= share * b.abs().max().item())
