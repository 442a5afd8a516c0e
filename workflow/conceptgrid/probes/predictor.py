"""Scoring new text with a saved probe, and watching a model as it writes."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from conceptgrid.activations.reader import GrowingText, load_reader, read_features
from conceptgrid.corpus.content import (
    FORMS,
    Content,
    Conversation,
    Marked,
    Templated,
    form_of,
    spelled,
    start_of,
)
from conceptgrid.errors import InputError
from conceptgrid.models.forward import Cache
from conceptgrid.models.runtime import States
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.models.text.views import View
from conceptgrid.probes.classifiers.architectures import Streaming
from conceptgrid.probes.classifiers.networks import restored
from conceptgrid.probes.stored import Probe

log = logging.getLogger(__name__)


class Predictor:
    def __init__(self, probe: Probe, source: ModelSource, generates: bool = False) -> None:
        assert probe.recipe is not None
        self._probe, self._recipe, self._scorer = probe, probe.recipe, probe.scorer()
        self._known = set(probe.recipe.forms)
        if self._known & {"marked", "templated"}:
            self._known |= {"marked", "templated"}
        writes = generates or bool(probe.recipe.window)
        self._runtime = load_reader(source, writes, probe.recipe.layers[-1])
        width = self._runtime.widths(probe.recipe.layers)[probe.recipe.layers[-1]]
        if width != probe.width:
            raise InputError(
                f"The probe was trained on states {probe.width} wide, and those of "
                f"{source.name!r} are {width} wide. Give the model that it was trained with."
            )

    @property
    def model(self) -> Any:
        return self._runtime.model

    def scores(self, texts: Sequence[Content]) -> np.ndarray:
        """(texts, classes)"""
        for text in texts:
            self._check_form(text)
        return self._scorer(read_features(self._runtime, texts, self._recipe))

    def generate(self, prompt: Content, count: int) -> Iterator[tuple[str, np.ndarray]]:
        """The prompt, then each greedy piece, with the scores of the text so far.

        The prompt is scored as `scores` does it. After that the probe reads the latest pieces,
        whichever end of a text it was trained on, or it would not see what the model writes.
        To a conversation the model writes the assistant's turn, and the probe reads only that.
        """
        splitter, latest = self._runtime.splitter, replace(self._recipe, keep="end")
        ids, told = self._opening(prompt), latest == self._recipe
        self._check_form(_continued(prompt, ""))
        written = splitter.chat.begun(prompt) if isinstance(prompt, Conversation) else ""
        features = read_features(self._runtime, [prompt], self._recipe)
        yield spelled(prompt), self._scorer(features)[0]
        read = GrowingText(self._runtime, latest)
        for step, (piece, _) in enumerate(self._write(ids, count), 1):
            written += piece
            text = _continued(prompt, written)
            if not told and (cut := splitter.cut([text], latest.view)[0]).seen[0] > start_of(text):
                told = True
                log.info(
                    f"From token {step} on, the probe reads the latest {len(cut.ids)} pieces. "
                    "It was trained on the start of texts, which is what `predict` alone scores."
                )
            yield piece, self._scorer([read(text)])[0]

    def monitor(self, prompt: Content, count: int) -> Iterator[tuple[str, float]]:
        """For a monitor: each greedy piece and its log-odds, from the step that writes the next."""
        self._check_form(_continued(prompt, ""))
        network, evidence = restored(self._probe.classifier, self._probe.arrays), list[Tensor]()
        prompt = self._runtime.splitter.chat.settled(prompt)
        if isinstance(prompt, str):  # As its training texts began.
            (pieces,) = self._runtime.splitter.cut([prompt], View(keep="end"))
            ids = pieces.frame.context + pieces.ids
        else:
            ids = self._opening(prompt)
        for piece, states in self._write(ids, count, self._recipe.layers):
            with torch.no_grad():
                evidence.append(network.evidence(states[self._recipe.layers[0]][:, -1:]))
                odds = network.trace(torch.cat(evidence[-Streaming.SPAN :], 1))[0, -1]
            yield piece, odds.item()

    def _write(
        self, ids: list[int], count: int, layers: Sequence[int] = ()
    ) -> Iterator[tuple[str, States]]:
        """Each greedy piece as text, and the states of the step that read it."""
        splitter, cache = self._runtime.splitter, Cache()

        def decode() -> str:
            # A piece can end inside a character, which is shown once it is whole.
            text = splitter.tokenizer.decode(ids, clean_up_tokenization_spaces=False)
            return text.rstrip("\ufffd")

        decoded = decode()
        for step in range(count + 1):
            if len(ids) > splitter.limit:  # The positions shift, which voids the cache.
                cache = Cache()
            context = torch.tensor([ids[-splitter.limit :]])
            following, states = self._runtime.following(context, layers, cache)
            if step:
                before, decoded = decoded, decode()
                yield decoded[len(before) :], states
            ids.append(int(following))
            if ids[-1] in self._runtime.ends and step < count:
                where = f"after token {step}" if step else "at once, with no token written"
                log.info(f"The model ended the text {where}.")
                return

    def _opening(self, prompt: Content) -> list[int]:
        splitter = self._runtime.splitter
        prompt = splitter.chat.settled(prompt)
        if isinstance(prompt, Conversation):
            if prompt.form == "reply":
                raise InputError(
                    "--generate writes the reply to a prompt, and this conversation has one. "
                    "Leave out its assistant turns, or --generate."
                )
            return splitter.chat.opening(prompt)
        if isinstance(prompt, Templated):
            (pieces,) = splitter.cut([prompt], View(keep="end"))
            return pieces.frame.context + pieces.ids
        if not isinstance(prompt, str):
            raise InputError("A model cannot continue a pair of texts. Leave out --generate.")
        wrapped = splitter.tokenizer(
            prompt, split_special_tokens=True, return_special_tokens_mask=True
        )
        ids = list(wrapped["input_ids"])
        while len(ids) > 1 and wrapped["special_tokens_mask"][len(ids) - 1]:
            ids.pop()  # A tokenizer's closing token would end the text before it goes on.
        return ids

    def _check_form(self, text: Content) -> None:
        """A window reads the bare words of any form."""
        if (form := form_of(text)) not in self._known and not self._recipe.window:
            self._known.add(form)
            log.warning(
                f"The probe was trained on {FORMS[self._recipe.forms[0]]}. Its accuracy and its "
                f"rate of false alarms were not measured on {FORMS[form]}."
            )


def _continued(prompt: Content, written: str) -> Content:
    if isinstance(prompt, Conversation):
        return Conversation.of(*prompt.turns, ("assistant", written), options=prompt.options)
    text = spelled(prompt) + written
    return type(prompt)(text) if isinstance(prompt, Templated | Marked) else text
