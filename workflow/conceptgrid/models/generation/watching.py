"""Scoring each token that a user's `generate` writes, and halting a sequence that scores too high.

A token's state exists only once the model reads it, which is in the step that writes the next one.
So the watch is one token behind. It holds the newest back from any streamer, wipes what it flags,
and at the end has the model read the last token. The scores are kept on the host: for so few
numbers, a call of NumPy costs a fraction of one of torch.
"""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor
from transformers import StoppingCriteriaList

from conceptgrid.errors import InputError
from conceptgrid.models.forward import CACHE_NAMES, Traits
from conceptgrid.models.generation.arguments import GenerateArguments
from conceptgrid.models.generation.recording import StateRecorder
from conceptgrid.models.user_model import UNCOMPILED, UserModel, inspecting, unwrapped

if TYPE_CHECKING:
    from transformers import PreTrainedModel
    from transformers.generation import BaseStreamer

TokenScorer = Callable[[np.ndarray], np.ndarray]
"""Takes the (batch, 1, width) states of one token after another, and gives (batch, 1) log-odds."""
Limits = Callable[[int], float]
"""Takes the number of a written token, from 1, and gives the highest log-odds that pass there."""
LimitsFor = Callable[[int | None], Limits]
"""Gives the limits in a text of up to so many tokens, or with None in one of any length."""


@contextmanager
def watching(
    model: "PreTrainedModel",
    layer: int,
    new_scorer: Callable[[], TokenScorer],
    limits_for: LimitsFor,
    check: Callable[[UserModel], None],
) -> Iterator["Watch"]:
    """Within it, `model.generate` halts each sequence before its first token above its limit.

    `new_scorer` and `limits_for` serve one call of `generate` each. `check` may refuse the model.
    """
    if not hasattr(model, "generate"):
        raise InputError(f"Give a transformers model that writes, not {type(model).__name__}.")
    if getattr(getattr(model, "active_peft_config", None), "is_prompt_learning", False):
        raise InputError(
            "This adapter puts virtual tokens before the text, which the monitor was not "
            "trained with. Watch the base model."
        )
    model = unwrapped(model)  # Every wrapper's `generate` calls this one's.
    if isinstance(getattr(model.generate, "__self__", None), Watch):
        raise InputError("A monitor is watching this model already, and it takes only one.")
    # This is done every time, since the model may have been trained or given an adapter meanwhile.
    with inspecting(model) as inspected:
        check(inspected)
    watch = Watch(model, inspected.traits, layer, new_scorer, limits_for)
    before = vars(model).copy()
    model.generate = watch.generate
    try:
        yield watch
    finally:
        del model.generate
        if "generate" in before:
            model.generate = before["generate"]


class Watch(StoppingCriteriaList):
    """What a `watching` block gives. It runs the model's `generate`, and tells of the latest call.

    Attributes:
        scores: For each sequence, the score of each token that it wrote, up to any flagged one.
        halted: For each sequence, whether the monitor stopped it.
        thresholds: For each sequence, the score above which each of those tokens would stop it.
    """

    def __init__(
        self,
        model: "PreTrainedModel",
        traits: Traits,
        layer: int,
        new_scorer: Callable[[], TokenScorer],
        limits_for: LimitsFor,
    ) -> None:
        super().__init__([self._step])
        self._model, self._generate, self._traits = model, model.generate, traits
        self._layer, self._new_scorer, self._limits_for = layer, new_scorer, limits_for
        self._lock = threading.RLock()
        self._call: _WatchedCall | None = None
        self.scores: list[np.ndarray] = []
        self.halted: list[bool] = []
        self.thresholds: list[np.ndarray] = []

    def __repr__(self) -> str:
        return f"<conceptgrid watch: {sum(self.halted)} of {len(self.halted)} sequences halted>"

    def generate(self, *args: Any, **kwargs: Any) -> Any:
        """Call the model's own `generate` under watch. Threads take turns."""
        with self._lock, torch.no_grad(), UNCOMPILED:
            if self._call is not None:
                raise InputError("A monitor cannot watch a `generate` that is called within one.")
            try:
                return self._watch(*args, **kwargs)
            finally:
                self._call = None

    def _watch(self, *args: Any, streamer: "BaseStreamer | None" = None, **kwargs: Any) -> Any:
        arguments = GenerateArguments(args, kwargs, self._model.generation_config)
        arguments.require_watchable()
        recorder = StateRecorder(self._model, self._traits, self._layer)
        self._call = call = _WatchedCall(
            recorder, self._new_scorer(), self._limits_for, arguments, streamer
        )
        criteria = [each for each in kwargs.get("stopping_criteria") or () if each != self]
        if self._step not in criteria:
            criteria.append(self._step)
        with recorder.recording():
            output = self._generate(
                *args, **kwargs | {"stopping_criteria": StoppingCriteriaList(criteria)}
            )
        user_has_cache = not isinstance(output, Tensor) or not kwargs.keys().isdisjoint(CACHE_NAMES)
        ids = output if isinstance(output, Tensor) else output.sequences
        self.scores, self.halted = call.finish(ids, kwargs.get("attention_mask"), user_has_cache)
        thresholds = _scores([call.limits(n + 1) for n in range(max(map(len, self.scores)))])
        self.thresholds = [thresholds[: len(each)] for each in self.scores]
        if streamer is not None:
            streamer.end()
        return output

    def _step(self, ids: Tensor, _logits: object = None, **_: object) -> Tensor:
        call = self._call
        if call is None or not call.recorder.is_own_thread:
            raise InputError("Call `generate` of the watched model, within `monitor.watching`.")
        return call.step(ids)


class _WatchedCall:
    """The scores and the halted sequences of one call of `generate`."""

    def __init__(
        self,
        recorder: StateRecorder,
        scorer: TokenScorer,
        limits_for: LimitsFor,
        arguments: GenerateArguments,
        streamer: "BaseStreamer | None",
    ) -> None:
        self.recorder, self._scorer, self._limits_for = recorder, scorer, limits_for
        self._arguments, self._padding, self._streamer = arguments, arguments.padding(), streamer
        self._prompt_length = -1
        self._log_odds: list[list[float]] = []

    def step(self, ids: Tensor) -> Tensor:
        """Score the token before the newest of `ids`. Return (batch,) which rows are halted."""
        passes, self.recorder.passes = self.recorder.passes, 0
        if self._prompt_length < 0:
            self._begin(ids)
            return self._stops
        if self.recorder.state is None or passes != 1 or ids.shape[1] != self._scored + 2:
            raise InputError(
                f"The monitor saw {passes} passes of the model in one step of `generate`, so it "
                "cannot tell the newest token's state. Generate greedily or by sampling, with no "
                "exported graph, and with nothing else that calls the model."
            )
        self._score_next(ids, self.recorder.state)
        return self._stops

    def finish(
        self, ids: Tensor, mask: Tensor | None, keep_cache: bool
    ) -> tuple[list[np.ndarray], list[bool]]:
        """Score the last token, and wipe the flagged ones from `ids`. Return scores and halts."""
        if self._prompt_length < 0:
            raise InputError("This `generate` ignores `stopping_criteria`, so it was not watched.")
        if self._scored < ids.shape[1] and not all(self._halted):
            state = self.recorder.read_last_token(ids, self._whole_mask(ids, mask), keep_cache)
            self._score_next(ids, state)
        rows = _scores(self._log_odds).T
        for row in np.flatnonzero(self._halted):
            ids[row, self._prompt_length + self._counts[row] - 1 :] = self._padding.token
        return [row[:count] for row, count in zip(rows, self._counts, strict=True)], self._halted

    @property
    def _scored(self) -> int:
        """The position of the first token that has no score yet."""
        return self._prompt_length + len(self._log_odds)

    def _begin(self, ids: Tensor) -> None:
        """Learn the prompts' length from the first step, since `generate` may make them itself."""
        self._prompt_length = ids.shape[1] - 1
        self.limits = self._limits_for(self._arguments.most_tokens(self._prompt_length))
        self._halted, self._counts = [False] * len(ids), [0] * len(ids)
        self._stops = torch.tensor(self._halted, device=ids.device)
        if self._streamer is not None:
            self._streamer.put(ids[:, :-1].cpu())

    def _score_next(self, ids: Tensor, state: Tensor) -> None:
        tokens = ids[:, self._scored].tolist()
        self._log_odds.append(self._scorer(state.cpu().float().numpy())[:, 0].tolist())
        halted_before, limit = sum(self._halted), self.limits(len(self._log_odds))
        for row, (token, odds) in enumerate(zip(tokens, self._log_odds[-1], strict=True)):
            # Padding and end tokens raise no alarm. `generate` says whether the text goes on.
            if not self._halted[row] and token not in self._padding.special:
                self._counts[row] = len(self._log_odds)
                self._halted[row] = not -math.inf < odds <= limit  # An overflow halts too.
        if sum(self._halted) > halted_before:
            self._stops = torch.tensor(self._halted, device=ids.device)
        if self._streamer is not None and not all(self._halted):
            shown = np.where(self._halted, self._padding.token, tokens)
            self._streamer.put(torch.from_numpy(shown))

    def _whole_mask(self, ids: Tensor, mask: Tensor | None) -> Tensor:
        """Extend the prompts' attention mask to all of `ids`. If there is none, infer it."""
        if mask is None:
            prompts = ids[:, : self._prompt_length]
            mask = ((prompts != self._padding.token) | self._padding.is_end_token).long()
        mask = mask.repeat_interleave(len(ids) // len(mask), 0)
        return torch.nn.functional.pad(mask, (0, ids.shape[1] - mask.shape[1]), value=1)


def _scores(log_odds: list[float] | list[list[float]]) -> np.ndarray:
    return torch.tensor(log_odds, dtype=torch.float64, device="cpu").sigmoid().numpy()
