"""One monitor's watch over calls of `generate`.

A token's state exists only once the model reads it, which is in the step that writes the next one.
So the watch is one token behind. It holds the newest back from any streamer, wipes what it flags,
and at the end has the model read the last token.
"""

import copy
import threading
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import DynamicCache, StoppingCriteriaList

from conceptgrid.errors import InputError
from conceptgrid.models.forward import CACHE_NAMES, Cache, Traits, editing, forward
from conceptgrid.models.shape import POSITIONS
from conceptgrid.probes.classifiers.architectures import Streaming
from conceptgrid.probes.classifiers.networks import Network

# With these, a step may take back or reorder what earlier steps wrote.
_UNSUPPORTED = ("assistant_model", "assistant_early_exit", "prompt_lookup_num_tokens", "use_mtp")


class Watch(StoppingCriteriaList):
    """Attributes, for each sequence of the latest call:

    scores: An array with the score of each token that it wrote, up to any flagged one.
    halted: Whether the monitor stopped it.
    """

    def __init__(
        self, model: Any, traits: Traits, layer: int, network: Network, limit: float
    ) -> None:
        super().__init__([self._step])
        self._model, self._generate, self._traits = model, model.generate, traits
        self._layer, self._network, self._limit = layer, network, limit
        self._watching, self._turn = False, threading.Lock()
        self._call: dict[str, Any] = {}
        self._state: Tensor | None = None
        self.scores: list[np.ndarray] = []
        self.halted: list[bool] = []

    def __repr__(self) -> str:
        return f"<conceptgrid watch: {sum(self.halted)} of {len(self.halted)} sequences halted>"

    def generate(self, *given: Any, **options: Any) -> Any:
        with self._turn, torch.no_grad():  # Hooks see every thread's passes.
            return self._watch(*given, **options)

    def _watch(self, *given: Any, streamer: Any = None, **options: Any) -> Any:
        self._prepare(given, options)
        self._streamer, self._watching = streamer, True
        criteria = [each for each in options.pop("stopping_criteria", None) or () if each != self]
        criteria = StoppingCriteriaList(criteria + [self._step] * (self._step not in criteria))
        try:
            with (
                editing(self._traits, {self._layer: self._note_state}),
                self._traits.top.register_forward_pre_hook(self._note_call, with_kwargs=True),
            ):
                output = self._generate(*given, stopping_criteria=criteria, **options)
        finally:
            self._watching = False
        ids = output if isinstance(output, Tensor) else output.sequences
        if self._start + len(self._odds) < ids.shape[1] and not self._halted.all():
            shared = not isinstance(output, Tensor) or not options.keys().isdisjoint(CACHE_NAMES)
            self._judge(ids, self._last_state(ids, options.get("attention_mask"), shared))
        self._wipe(ids)
        odds = torch.stack(self._odds, 1).cpu().double().sigmoid().numpy()
        self.scores = [row[:count] for row, count in zip(odds, self._counts.tolist(), strict=True)]
        self.halted, self._call, self._state = self._halted.tolist(), {}, None
        if streamer is not None:
            streamer.end()
        return output

    def _prepare(self, given: tuple[Any, ...], options: dict[str, Any]) -> None:
        configs = [*given[1:2], options.get("generation_config"), self._model.generation_config]

        def setting(name: str) -> Any:
            values = [options.get(name), *(getattr(each, name, None) for each in configs)]
            return next((value for value in values if value is not None), None)

        other = [f"`{name}`" for name in _UNSUPPORTED if setting(name) not in (None, False)]
        if other := other + ["beam search"] * ((setting("num_beams") or 1) > 1):
            raise InputError(
                f"A monitor cannot watch {other[0]}, which takes back tokens. "
                "Generate greedily, or with do_sample=True."
            )
        if options.get("inputs_embeds") is not None or setting("guidance_scale") not in (None, 1):
            raise InputError("A monitor takes neither `inputs_embeds` nor `guidance_scale`.")
        marks = [setting("pad_token_id"), setting("eos_token_id")]
        marks = [n for each in marks if each is not None for n in torch.as_tensor(each).ravel()]
        if not marks:
            raise InputError("A monitor fills halted sequences with padding. Give `pad_token_id`.")
        self._pad, self._marks = int(marks[0]), torch.stack(marks).to(self._model.device)
        self._start = -1
        self._evidence: list[Tensor] = []
        self._odds: list[Tensor] = []

    def _note_state(self, state: Tensor) -> Tensor:
        self._state = state[:, -1:].clone()
        return state

    def _note_call(self, _module: Any, _args: Any, kwargs: dict[str, Any]) -> None:
        self._call = kwargs

    def _step(self, ids: Tensor, _scores: Any = None, **_: Any) -> Tensor:
        if not self._watching:
            raise InputError("Call `generate` of the watched model, within `monitor.watching`.")
        if self._start < 0:
            self._start = ids.shape[1] - 1
            self._halted = torch.zeros(len(ids), dtype=torch.bool, device=ids.device)
            self._counts = self._halted.long()
            if self._streamer is not None:
                self._streamer.put(ids[:, :-1].cpu())
        else:
            assert self._state is not None
            self._judge(ids, self._state)
        return self._halted

    def _judge(self, ids: Tensor, state: Tensor) -> None:
        """The first token that has no score yet, from its (batch, 1, width) state."""
        tokens = ids[:, self._start + len(self._odds)]
        self._evidence = [*self._evidence[1 - Streaming.SPAN :], self._network.evidence(state)]
        self._odds.append(self._network.trace(torch.cat(self._evidence, 1))[:, -1].to(ids.device))
        # Padding and end tokens raise no alarm. Whether the text goes on is for `generate` to say.
        written = ~self._halted & (tokens[:, None] != self._marks.to(ids.device)).all(1)
        self._counts = self._counts.masked_fill(written, len(self._odds))
        self._halted = self._halted | (written & ~(self._odds[-1] <= self._limit))  # Or NaN.
        if self._streamer is not None and not self._halted.all():
            self._streamer.put(tokens.masked_fill(self._halted, self._pad).cpu())

    def _last_state(self, ids: Tensor, mask: Tensor | None, shared: bool) -> Tensor:
        """One more step, on a copy of the cache if the caller gets that."""
        if mask is None and getattr(mask := self._call.get("attention_mask"), "ndim", 0) != 2:
            mask = torch.ones_like(ids)
        assert mask is not None
        mask = mask.repeat_interleave(len(ids) // len(mask), 0)
        mask = torch.nn.functional.pad(mask, (0, ids.shape[1] - mask.shape[1]), value=1)
        cache, config = Cache(), self._model.config.get_text_config()
        # `generate` may write one token more than the model can read.
        if any(getattr(config, key, None) == ids.shape[1] - 1 for key in POSITIONS):
            ids, mask = ids[:, 1:], mask[:, 1:]
        for name in CACHE_NAMES:
            past = self._call.get(name)
            if isinstance(past, DynamicCache) and past.get_seq_length() == ids.shape[1] - 1:
                cache = Cache(ids.shape[1] - 1, {name: copy.deepcopy(past) if shared else past})
        if self._call.get("position_ids") is not None:
            cache.inputs["position_ids"] = (mask.cumsum(1) - 1).clamp(min=0)[:, cache.length :]
        model = getattr(self._model, "get_base_model", lambda: self._model)()
        states, _ = forward(model, self._traits, ids, mask, [self._layer], cache=cache)
        return states[self._layer][:, -1:]

    def _wipe(self, ids: Tensor) -> None:
        places = torch.arange(ids.shape[1], device=ids.device) - self._start
        ids.masked_fill_(self._halted[:, None] & (places >= self._counts[:, None] - 1), self._pad)
