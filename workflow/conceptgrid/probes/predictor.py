"""Scoring new text with a saved probe, and watching a model as it writes."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from conceptgrid.activations.reader import load_reader, read_features
from conceptgrid.errors import InputError
from conceptgrid.models.forward import Cache
from conceptgrid.models.source import ModelSource
from conceptgrid.probes.stored import Probe

log = logging.getLogger(__name__)


class Predictor:
    def __init__(self, probe: Probe, source: ModelSource, generates: bool = False) -> None:
        assert probe.recipe is not None
        self._recipe, self._scorer = probe.recipe, probe.scorer()
        self._runtime = load_reader(source, writes=generates or bool(probe.recipe.window))
        width = self._runtime.widths(probe.recipe.layers)[probe.recipe.layers[-1]]
        if width != probe.width:
            raise InputError(
                f"The probe was trained on states {probe.width} wide, and those of "
                f"{source.name!r} are {width} wide. Give the model that it was trained with."
            )

    def scores(self, texts: Sequence[str]) -> np.ndarray:
        """(texts, classes)"""
        return self._scorer(read_features(self._runtime, texts, self._recipe))

    def generate(self, prompt: str, count: int) -> Iterator[tuple[str, np.ndarray]]:
        """The prompt, then each greedy piece, with the scores of the text so far.

        The prompt is scored as `scores` does it. After that the probe reads the latest pieces,
        whichever end of a text it was trained on, or it would not see what the model writes.
        """
        splitter, model = self._runtime.splitter, self._runtime.model
        tokenizer = splitter.tokenizer
        latest = replace(self._recipe, keep="end")
        wrapped = tokenizer(prompt, split_special_tokens=True, return_special_tokens_mask=True)
        ids = list(wrapped["input_ids"])
        while len(ids) > 1 and wrapped["special_tokens_mask"][len(ids) - 1]:
            ids.pop()  # A tokenizer's closing token would end the text before it goes on.
        ends = model.generation_config.eos_token_id
        ends = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}

        def decode() -> str:
            # A piece can end inside a character, which is shown once it is whole.
            return tokenizer.decode(ids, clean_up_tokenization_spaces=False).rstrip("\ufffd")

        text, decoded, cache, told = prompt, decode(), Cache(), latest == self._recipe
        yield prompt, self.scores([prompt])[0]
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
            text += decoded[len(before) :]
            if not told and (told := (read := splitter.cut([text], latest.view)[0]).seen[0] > 0):
                log.info(
                    f"From token {step} on, the probe reads the latest {len(read.ids)} pieces. "
                    "It was trained on the start of texts, which is what `predict` alone scores."
                )
            features = read_features(self._runtime, [text], latest)
            yield decoded[len(before) :], self._scorer(features)[0]


def find_model(source: ModelSource, probe: Path) -> ModelSource:
    """A model's folder is named from the project's folder, where the user may not be now."""
    if source.commit is None and not source.is_folder:
        for above in probe.resolve().parents:
            if (above / source.name / "config.json").is_file():
                return replace(source, name=str(above / source.name))
    return source
