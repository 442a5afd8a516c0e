"""`conceptgrid.Monitor`: a saved monitor, in the user's own program.

Opening one and streaming must work beside any engine, so what needs torch is imported on use.
"""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import lru_cache, partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from conceptgrid.errors import InputError
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.probes.monitors.calibrating.calibration import Calibration, Thresholds
from conceptgrid.probes.monitors.running_score import MonitorWeights, RunningScore
from conceptgrid.probes.monitors.stored import read_monitor
from conceptgrid.probes.monitors.stream import Stream, as_scores, as_states
from conceptgrid.probes.stored import DESCRIPTION, write_probe
from conceptgrid.store.atomic import atomic

if TYPE_CHECKING:
    import pandas as pd
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

    from conceptgrid.models.generation.watching import Watch
    from conceptgrid.models.runtime import Runtime
    from conceptgrid.models.user_model import UserModel

log = logging.getLogger(__name__)

# As a share of a state's length. Rounding to 16 bits stays within it, and another model does not.
_SAME_STATE = 0.1


class Monitor:
    """Halts a model that writes what a probe was trained to find.

    Args:
        folder: A folder in `probes/best/`, from a study with `probes.monitor`, or one from `save`.
        false_alarms: The share of harmless texts that may be halted.

    Attributes:
        label: The label that it halts on.
        layer: The layer that it reads: the state after so many blocks. 0 is the embeddings.
        width: How many numbers a state has.
        longest: The most tokens for which its calibration vouches. A monitor of 0.2.0 has None.
        threshold: The score, from 0 to 1, above which the latest watched call halted at its first
            token. Later tokens may have higher `thresholds`. Before any call, it is that for a text
            of the usual length.
    """

    def __init__(self, folder: str | os.PathLike[str], false_alarms: float = 0.05) -> None:
        path = Path(folder).expanduser()
        self._probe, calibration = read_monitor(path)
        assert self._probe.recipe
        self._source = _anchored(self._probe.model.seen_from(path))
        self._weights = MonitorWeights.of(self._probe.arrays)
        self.label: str = self._probe.classes[1]
        self.layer, self.width = self._probe.recipe.layers[0], len(self._weights.mean)
        self.false_alarms = false_alarms
        self._use(calibration)

    def __repr__(self) -> str:
        place = f"layer {self.layer} of {self._probe.model.name}"
        promise = f"{self.false_alarms:g} false alarms"
        return f"<conceptgrid monitor for {self.label!r} in {place}: {promise}>"

    def thresholds(self, max_tokens: int) -> np.ndarray:
        """Return the (max_tokens,) scores above which it halts a text that may get so long."""
        if max_tokens is None:
            raise InputError("Give `thresholds` a number of tokens.")
        return as_scores(self._limits(max_tokens).first(max_tokens))

    @contextmanager
    def watching(self, model: "PreTrainedModel") -> Iterator["Watch"]:
        """In a `with` block, `model.generate` halts each sequence before its first flagged token.

        Each call gets the thresholds for the length that it may write. What this yields has the
        `scores`, `thresholds` and `halted` of the latest call. Those calls run uncompiled, since a
        compiled step would hide its states.
        """
        from conceptgrid.models.generation.watching import watching

        def limits_for(max_tokens: int | None) -> Callable[[int], float]:
            limits = self._limits(max_tokens)
            self.threshold = float(as_scores(limits.at(1)))
            return limits.at

        new_scorer = partial(RunningScore, self._weights)
        with watching(model, self.layer, new_scorer, limits_for, self._require_own) as watch:
            yield watch

    def score(
        self,
        model: "PreTrainedModel",
        texts: Any,
        *,
        prompts: Iterable[str] | str | None = None,
        tokenizer: "PreTrainedTokenizerBase | None" = None,
    ) -> list["pd.Series[float]"]:
        """Return for each text the scores of its tokens, with the tokens as their index.

        They are those that `watching` gives as the model writes these tokens.

        Args:
            model: The model that the monitor was trained on, as transformers has loaded it.
            texts: Texts of any length, or conversations, of which the last reply is scored.
            prompts: For each plain text, the one that it continues, which is read but not scored.
            tokenizer: By default it is loaded from where the model was.
        """
        from conceptgrid.probes.monitors.saved_texts import read_given, token_scores

        assert self._probe.recipe
        given = read_given(texts, self._probe.recipe.forms, prompts)
        with self._reading(model, tokenizer) as runtime:
            return token_scores(runtime, self._probe.recipe, self._weights, given)

    def calibrate(
        self,
        model: "PreTrainedModel",
        texts: Any,
        *,
        prompts: Iterable[str] | str | None = None,
        tokenizer: "PreTrainedTokenizerBase | None" = None,
    ) -> Self:
        """Take the thresholds from these texts from now on, and return this same monitor.

        The texts need no labels: `false_alarms` then bounds the share of all such texts that are
        halted. The arguments are those of `score`. No file changes until you `save`.
        """
        from conceptgrid.probes.monitors.reading import calibrate
        from conceptgrid.probes.monitors.saved_texts import framed, read_traffic

        assert self._probe.recipe
        traffic = read_traffic(texts, self._probe.recipe.forms, prompts, self.false_alarms)
        with self._reading(model, tokenizer) as runtime:
            self._use(calibrate(runtime, self._probe, framed(runtime, self._probe.recipe, traffic)))
        return self

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the monitor into a new or empty folder, and return that. It replaces nothing."""
        path = Path(folder).expanduser().resolve()
        if (path.parent / DESCRIPTION).exists():
            raise InputError(f"{folder} lies within a saved probe. Save the monitor elsewhere.")
        try:
            if path.exists() and not (path.is_dir() and not any(path.iterdir())):
                raise InputError(
                    f"{folder} exists already, and saving replaces nothing. Name a new folder, or "
                    "remove that one first."
                )
            # An empty folder may be a mounted volume. It is a monitor only once it has probe.json.
            with nullcontext(path) if path.exists() else atomic(path) as scratch:
                self._calibration.write(scratch)
                write_probe(scratch, replace(self._probe, model=self._source))
        except OSError as error:
            raise InputError(f"The monitor cannot be saved in {folder}: {error}") from None
        return path

    def stream(self, max_tokens: int | None) -> Stream:
        """Return a watch over one text that any engine writes, of up to `max_tokens` tokens.

        With None, the text may be of any length.
        """
        return Stream(self._weights, self._limits(max_tokens), max_tokens, self._wanted)

    def check(self, states_of: Callable[[list[int]], ArrayLike]) -> None:
        """Refuse an engine that does not give the states which this monitor was trained on.

        `states_of` takes some token ids. It has the engine read exactly those, with no token
        added, and returns their (tokens, width) states, or those of the last one.
        """
        state = as_states(states_of(list(self._calibration.ids)), self.width, self._wanted)
        if not len(state) or (error := self._error(state[-1])) > _SAME_STATE:
            off = f"are off by {error:.0%} of their length" if len(state) else "are missing"
            raise InputError(f"This engine's states {off}. {self._wanted}")

    @property
    def _wanted(self) -> str:
        """Which states another engine must give."""
        block = f"the output of block {self.layer}, counting from 1"
        where = block if self.layer else "the embeddings"
        return (
            f"Give layer {self.layer} of {self._probe.model.name!r}: {where}, which transformers "
            f"calls hidden_states[{self.layer}]. A model's last layer comes after its final norm."
        )

    def _use(self, calibration: Calibration) -> None:
        thresholds = lru_cache(64)(partial(calibration.thresholds, self.false_alarms))
        usual = thresholds(calibration.early if calibration.lengths else None)
        self._calibration, self._thresholds = calibration, thresholds
        self.longest, self._told_of_length = calibration.longest(self.false_alarms), False
        self.threshold = float(as_scores(usual.at(1)))

    def _limits(self, max_tokens: int | None) -> Thresholds:
        """Return the thresholds for a length. Say once if the calibration does not reach so far."""
        is_count = isinstance(max_tokens, Integral) and not isinstance(max_tokens, bool)
        if max_tokens is not None and not (is_count and max_tokens > 0):
            raise InputError(f"max_tokens is a number of tokens from 1 up, not {max_tokens!r}.")
        if self.longest and (max_tokens or np.inf) > self.longest and not self._told_of_length:
            self._told_of_length = True
            log.warning(
                f"This monitor's calibration vouches for {self.longest:,} tokens, and the text "
                f"may get {'longer' if max_tokens is None else f'{max_tokens:,}'}. For that its "
                "later thresholds are extrapolated upwards, so it catches less there. Allow fewer "
                "tokens, or calibrate it on more text."
            )
        return self._thresholds(max_tokens and int(max_tokens))

    def _reading(
        self, model: "PreTrainedModel", tokenizer: "PreTrainedTokenizerBase | None"
    ) -> AbstractContextManager["Runtime"]:
        from conceptgrid.probes.monitors.saved_texts import reading

        return reading(model, tokenizer, self._source, self._require_own)

    def _error(self, state: np.ndarray) -> float:
        """Return how far a (width,) state lies from the recorded one, as a share of its length."""
        known = np.array(self._calibration.state)
        return float(np.linalg.norm(state - known) / np.linalg.norm(known))

    def _require_own(self, model: "UserModel") -> None:
        """Refuse a model that does not give the state which the calibration recorded."""
        ids, problem = self._calibration.ids, "has other states"
        if not model.traits.causal:
            problem = "reads in both directions"
        elif model.traits.depth < self.layer:
            problem = "has too few layers"
        elif max(ids) < model.vocabulary_size:
            state = model.states(ids, self.layer)[-1].cpu().float().numpy()
            if len(state) != self.width:
                problem = f"is {len(state)} wide, not {self.width}"
            elif self._error(state) <= _SAME_STATE:
                return
        raise InputError(
            f"This monitor reads layer {self.layer} of {self._probe.model.name!r}, and the model "
            f"to watch {problem}. Load that model, or train a monitor on this one."
        )


def _anchored(source: ModelSource) -> ModelSource:
    """Name a model's folder by its whole path, so that a monitor saved elsewhere still finds it."""
    is_local = source.is_folder and not source.commit
    name = str(Path(source.name).resolve()) if is_local else source.name
    return replace(source, name=name, base=source.base and _anchored(source.base))
