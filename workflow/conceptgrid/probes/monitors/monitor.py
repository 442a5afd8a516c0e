"""`conceptgrid.Monitor`: a saved monitor, in the user's own `generate`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from scipy.special import expit

from conceptgrid.errors import InputError
from conceptgrid.models.forward import Traits, forward
from conceptgrid.models.user_model import trying, unwrapped
from conceptgrid.probes.classifiers.networks import restored
from conceptgrid.probes.monitors.calibration import threshold
from conceptgrid.probes.monitors.stored import read_monitor
from conceptgrid.probes.monitors.watch import SAME_STATE, Watch


class Monitor:
    """Halts a model that writes what a probe was trained to find.

    Args:
        folder: One of `probes/best/`, from a study with `probes.monitor`.
        false_alarms: The share of harmless texts that may be halted.

    Attributes:
        label: The label that it halts on.
        threshold: The score, from 0 to 1, above which it halts.
    """

    def __init__(self, folder: str | os.PathLike[str], false_alarms: float = 0.05) -> None:
        self._probe, self._calibration = read_monitor(Path(folder).expanduser())
        assert self._probe.recipe
        self._layer = self._probe.recipe.layers[0]
        self._limit = threshold(self._calibration.highs, false_alarms)
        self._network = restored(self._probe.classifier, self._probe.arrays)
        self.false_alarms, self.threshold = false_alarms, float(expit(self._limit))
        self.label: str = self._probe.classes[1]

    def __repr__(self) -> str:
        place = f"layer {self._layer} of {self._probe.model.name}"
        promise = f"{self.false_alarms:g} false alarms above {self.threshold:.3f}"
        return f"<conceptgrid monitor for {self.label!r} in {place}: {promise}>"

    @contextmanager
    def watching(self, model: Any) -> Iterator[Watch]:
        """Within it, `model.generate` halts each sequence before its first flagged token.

        What it yields has the `scores` and `halted` of the latest call. Those calls run
        uncompiled, since a compiled step would hide its states.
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
        # Every time, since the model may have been trained or given an adapter since the last.
        with trying(model) as (inner, traits):
            self._require_own(inner, traits)
        network = self._network.to(model.device)
        watch, before = Watch(model, traits, self._layer, network, self._limit), vars(model).copy()
        model.generate = watch.generate
        try:
            yield watch
        finally:
            del model.generate
            if "generate" in before:
                model.generate = before["generate"]

    def _require_own(self, model: Any, traits: Traits) -> None:
        ids, known = torch.tensor([self._calibration.ids]), torch.tensor(self._calibration.state)
        problem = "has other states"
        if not traits.causal or traits.depth < self._layer:
            problem = "has too few layers" if traits.causal else "reads in both directions"
        elif ids.max() < len(model.get_input_embeddings().weight):
            states = forward(model, traits, ids, None, [self._layer])[0]
            state = states[self._layer][0, -1].float().cpu()
            if len(state) != len(known):
                problem = f"is {len(state)} wide, not {len(known)}"
            elif (state - known).norm() <= SAME_STATE * known.norm():
                return
        raise InputError(
            f"This monitor reads layer {self._layer} of {self._probe.model.name!r}, and the model "
            f"to watch {problem}. Load that model, or train a monitor on this one."
        )
