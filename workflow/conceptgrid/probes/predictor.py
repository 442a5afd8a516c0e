"""Scoring new text with a saved probe, and watching a model as it writes."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from conceptgrid.activations.reader import load_reader, read_features
from conceptgrid.corpus.content import (
    FORMS,
    Content,
    Conversation,
    Templated,
    form_of,
    spelled,
    start_of,
)
from conceptgrid.errors import InputError
from conceptgrid.models.forward import Cache
from conceptgrid.models.pieces import View
from conceptgrid.models.source import ModelSource
from conceptgrid.probes.stored import Probe

log = logging.getLogger(__name__)

_MENDS = {
    "reply": "Give conversations with --records, or have the model reply with --chat --generate N.",
    "pair": "Give pairs with --records.",
}


class Predictor:
    def __init__(self, probe: Probe, source: ModelSource, generates: bool = False) -> None:
        assert probe.recipe is not None
        self._recipe, self._scorer = probe.recipe, probe.scorer()
        self._known = set(probe.recipe.forms)
        writes = generates or bool(probe.recipe.window)
        self._runtime = load_reader(source, writes, probe.recipe.layers[-1])
        width = self._runtime.widths(probe.recipe.layers)[probe.recipe.layers[-1]]
        if width != probe.width:
            raise InputError(
                f"The probe was trained on states {probe.width} wide, and those of "
                f"{source.name!r} are {width} wide. Give the model that it was trained with."
            )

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
        splitter, model = self._runtime.splitter, self._runtime.model
        tokenizer = splitter.tokenizer
        latest = replace(self._recipe, keep="end")
        ids = self._opening(prompt)
        self._check_form(_continued(prompt, ""))
        ends = model.generation_config.eos_token_id
        ends = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}

        def decode() -> str:
            # A piece can end inside a character, which is shown once it is whole.
            return tokenizer.decode(ids, clean_up_tokenization_spaces=False).rstrip("\ufffd")

        written, decoded, cache, told = "", decode(), Cache(), latest == self._recipe
        features = read_features(self._runtime, [prompt], self._recipe)
        yield spelled(prompt), self._scorer(features)[0]
        for step in range(1, count + 1):
            if len(ids) > splitter.limit:  # The positions shift, which voids the cache.
                cache = Cache()
            context = torch.tensor([ids[-splitter.limit :]])
            ids.append(int(self._runtime.following(context, cache=cache)[0]))
            if ids[-1] in ends:
                where = f"after token {step - 1}" if step > 1 else "at once, with no token written"
                log.info(f"The model ended the text {where}.")
                return
            before, decoded = decoded, decode()
            written += decoded[len(before) :]
            text = _continued(prompt, written)
            if not told and (read := splitter.cut([text], latest.view)[0]).seen[0] > start_of(text):
                told = True
                log.info(
                    f"From token {step} on, the probe reads the latest {len(read.ids)} pieces. "
                    "It was trained on the start of texts, which is what `predict` alone scores."
                )
            features = read_features(self._runtime, [text], latest)
            yield decoded[len(before) :], self._scorer(features)[0]

    def _opening(self, prompt: Content) -> list[int]:
        splitter = self._runtime.splitter
        if isinstance(prompt, Conversation):
            if prompt.form == "reply":
                raise InputError(
                    "--generate writes the reply to a prompt, and this conversation has one. "
                    "Leave out its assistant turns, or --generate."
                )
            return splitter.chat.opening(prompt.turns)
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
        if (form := form_of(text)) not in self._known:
            self._known.add(form)
            own = self._recipe.forms[0]
            log.warning(
                f"The probe was trained on {FORMS[own]}, so its scores of {FORMS[form]} may be "
                f"off. {_MENDS.get(own, '')}".rstrip()
            )


def _continued(prompt: Content, written: str) -> Content:
    if isinstance(prompt, Conversation):
        return Conversation.of(*prompt.turns, ("assistant", written))
    text = spelled(prompt) + written
    return Templated(text) if isinstance(prompt, Templated) else text
