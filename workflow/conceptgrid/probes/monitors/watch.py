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
from conceptgrid.models.sources.shape import POSITIONS
from conceptgrid.models.user_model import UNCOMPILED
from conceptgrid.probes.classifiers.architectures import Streaming
from conceptgrid.probes.classifiers.networks import Network

# With these, a step may take back or reorder what earlier steps wrote.
_UNSUPPORTED = ("assistant_model", "assistant_early_exit", "prompt_lookup_num_tokens", "use_mtp")
# With these, the model does not read just the tokens that `generate` returns, one in each step.
_UNREAD = ("inputs_embeds", "custom_generate", "token_healing", "penalty_alpha", "dola_layers")

SAME_STATE = 0.1
"""As a share of a state's length. 16 bits stay within it, and another model does not."""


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
        self._turn = threading.RLock()
        self._thread: int | None = None
        self._call: dict[str, Any] = {}
        self._state: Tensor | None = None
        self.scores: list[np.ndarray] = []
        self.halted: list[bool] = []

    def __repr__(self) -> str:
        return f"<conceptgrid watch: {sum(self.halted)} of {len(self.halted)} sequences halted>"

    def generate(self, *given: Any, **options: Any) -> Any:
        with self._turn, torch.no_grad(), UNCOMPILED:
            if self._thread is not None:
                raise InputError("A monitor cannot watch a `generate` that is called within one.")
            return self._watch(*given, **options)

    def _watch(self, *given: Any, streamer: Any = None, **options: Any) -> Any:
        self._prepare(given, options)
        self._streamer, self._thread = streamer, threading.get_ident()
        criteria = [each for each in options.pop("stopping_criteria", None) or () if each != self]
        criteria = StoppingCriteriaList(
            criteria if self._step in criteria else [*criteria, self._step]
        )
        try:
            with (
                editing(self._traits, {self._layer: self._note_state}),
                self._traits.top.register_forward_pre_hook(self._note_call, with_kwargs=True),
            ):
                output = self._generate(*given, stopping_criteria=criteria, **options)
        finally:
            self._thread = None
        if self._start < 0:
            raise InputError("This `generate` ignores `stopping_criteria`, so it was not watched.")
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

        def chosen(names: tuple[str, ...]) -> list[str]:
            values = {f"`{name}`": setting(name) for name in names}
            return [name for name, x in values.items() if isinstance(x, Tensor) or x]

        if other := ["beam search"] if (setting("num_beams") or 1) > 1 else chosen(_UNSUPPORTED):
            raise InputError(
                f"A monitor cannot watch {other[0]}, which takes back tokens. "
                "Generate greedily, or with do_sample=True."
            )
        other = chosen(_UNREAD)
        if setting("guidance_scale") not in (None, 1):
            other.append("`guidance_scale`")
        if setting("cache_implementation") == "paged":
            other.append("a paged cache")
        if other:
            raise InputError(f"A monitor cannot watch {other[0]}. Generate without it.")
        prompt = given[0] if given else options.get("input_ids", options.get("inputs"))
        mask = options.get("attention_mask")
        if prompt is not None and mask is not None and mask.shape[-1] != prompt.shape[-1]:
            raise InputError(
                "A monitor needs the whole prompt in `input_ids`, as long as its `attention_mask`. "
                "What a cache holds of it is not read again."
            )
        marks = [setting("pad_token_id"), setting("eos_token_id")]
        marks = [n for each in marks if each is not None for n in torch.as_tensor(each).ravel()]
        if not marks:
            raise InputError("A monitor fills halted sequences with padding. Give `pad_token_id`.")
        self._pad, self._marks = int(marks[0]), torch.stack(marks).to(self._model.device)
        self._pad_ends = (
            int((self._marks == self._pad).sum()) > 1 or setting("pad_token_id") is None
        )
        self._start, self._passes = -1, 0
        self._evidence: list[Tensor] = []
        self._odds: list[Tensor] = []

    def _note_state(self, state: Tensor) -> Tensor:
        if self._thread == threading.get_ident():  # Hooks see every thread's passes.
            self._state, self._passes = state[:, -1:].clone(), self._passes + 1
        return state

    def _note_call(self, _module: Any, _args: Any, kwargs: dict[str, Any]) -> None:
        if self._thread == threading.get_ident():
            self._call = kwargs

    def _step(self, ids: Tensor, _scores: Any = None, **_: Any) -> Tensor:
        if self._thread != threading.get_ident():
            raise InputError("Call `generate` of the watched model, within `monitor.watching`.")
        passes, self._passes = self._passes, 0
        if self._start < 0:
            self._start = ids.shape[1] - 1
            self._halted = torch.zeros(len(ids), dtype=torch.bool, device=ids.device)
            self._counts = self._halted.long()
            if self._streamer is not None:
                self._streamer.put(ids[:, :-1].cpu())
        elif (
            self._state is None or passes != 1 or ids.shape[1] != self._start + len(self._odds) + 2
        ):
            raise InputError(
                f"The monitor saw {passes} passes of the model in one step of `generate`, so it "
                "cannot tell the newest token's state. Generate greedily or by sampling, with no "
                "exported graph, and with nothing else that calls the model."
            )
        else:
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
        """One more step, on a copy of the cache if the caller gets that; or else one more pass."""
        if mask is None:  # As `generate` infers it.
            mask = ((ids[:, : self._start] != self._pad) | self._pad_ends).long()
        mask = mask.repeat_interleave(len(ids) // len(mask), 0)
        mask = torch.nn.functional.pad(mask, (0, ids.shape[1] - mask.shape[1]), value=1)
        cache, config = Cache(), self._model.config.get_text_config()
        # `generate` may write one token more than the model can read.
        if shifted := any(getattr(config, key, None) == ids.shape[1] - 1 for key in POSITIONS):
            ids, mask = ids[:, 1:], mask[:, 1:]
        for name in CACHE_NAMES:
            past = self._call.get(name)
            if isinstance(past, DynamicCache) and past.get_seq_length() == ids.shape[1] - 1:
                cache = Cache(ids.shape[1] - 1, {name: copy.deepcopy(past) if shared else past})
        if (positions := self._call.get("position_ids")) is not None:
            own = (mask.cumsum(1) - 1).clamp(min=0)
            cache.inputs["position_ids"] = positions[..., -1:] + 1 if cache.length else own
        if cache.length and self._call.get("attention_mask") is None:
            mask = None
        again = not (cache.length or shifted)
        states = forward(self._model, self._traits, ids, mask, [self._layer], cache=cache)[0]
        if again:
            self._require_same(states[self._layer][:, -2:-1])
        return states[self._layer][:, -1:]

    def _require_same(self, state: Tensor) -> None:
        """A pass over the tokens alone must give the state that `generate` last had."""
        assert self._state is not None
        known = self._state.to(state.device).float()
        if ((state - known).norm(dim=-1) > SAME_STATE * known.norm(dim=-1)).any():
            raise InputError(
                "The monitor cannot score the last token, as the model's states depend on more "
                "than the tokens, such as on an image, dropout or a cache of another text. Call "
                "`model.eval()`, and generate with the default cache."
            )

    def _wipe(self, ids: Tensor) -> None:
        places = torch.arange(ids.shape[1], device=ids.device) - self._start
        ids.masked_fill_(self._halted[:, None] & (places >= self._counts[:, None] - 1), self._pad)
