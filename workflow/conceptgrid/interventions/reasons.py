"""Why a classifier gives its answer: the words behind it, their concepts, and what removal does."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from conceptgrid.activations.recipe import pool
from conceptgrid.errors import InputError
from conceptgrid.interventions.directions import Geometry
from conceptgrid.interventions.effects import removal
from conceptgrid.models.batches import piece_budget
from conceptgrid.models.editing.resuming import Resumer
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.files import TAGGER_FILE
from conceptgrid.probes.stored import Probe
from conceptgrid.tuning.tagger import Tagger
from conceptgrid.tuning.classifier import TextClassifier

log = logging.getLogger(__name__)

_LEAST = 1e-12


@dataclass(frozen=True)
class Reader:
    """A classifier, as a function of one text's states in one layer."""

    labels: Sequence[str]
    states: Tensor
    """(pieces, width)"""
    words: np.ndarray
    """(pieces,) the number of each one's word; -1 for one that is never changed."""
    logits: Callable[[Tensor], Tensor]
    """From (copies, pieces, width) to (copies, labels)."""

    @classmethod
    def of_model(
        cls, runtime: Tagger, text: str, words: list[str], layer: int, word: int | None
    ) -> "Reader":
        """A tagger's answer is the one for `word`."""
        encoded, splitter = runtime.encode([words]), runtime.splitter
        own, labels_texts = encoded.inputs[0], isinstance(runtime, TextClassifier)
        ids, owners = torch.tensor([own.ids]), np.full(len(own.ids), -1)
        if len(encoded.inputs) == 1:
            owners[own.positions] = encoded.rows
        # Ours learned from split words, and a classifier from elsewhere from running text.
        foreign = labels_texts and not (runtime.source.folder() / TAGGER_FILE).exists()
        if foreign and splitter.tokenizer.is_fast:
            raw = splitter.tokenizer(text, split_special_tokens=True, return_offsets_mapping=True)
            ends = np.array([end for _, end in raw["offset_mapping"]])
            ids = torch.tensor([raw["input_ids"]])
            owners = np.where(ends > 0, _owners(text, words, ends - 1), -1)
        if len(encoded.inputs) > 1 or len(owners) > splitter.limit:
            raise InputError(f"The model takes {splitter.limit} pieces. Shorten the text.")
        read = slice(None) if labels_texts else torch.from_numpy(owners == word)
        if runtime.traits.causal and owners[0] >= 0:
            log.warning(f"Warning: {words[0]!r} is not tested, as a decoder's first piece is kept.")
            owners[0] = -1
        resumer = Resumer(runtime, layer)
        below = resumer.below(ids, None)

        def logits(states: Tensor) -> Tensor:
            found = []
            for some in states.split(max(1, piece_budget(below.device) // len(owners))):
                given, edit = ids.expand(len(some), -1), some.to(below.device).clone
                resumed = resumer.resuming(below.expand(len(some), -1, -1))
                with (
                    torch.no_grad(),
                    resumed,
                    runtime.editing({layer: lambda _, made=edit: made()}),
                ):
                    found.append(runtime.logits(given, torch.ones_like(given))[:, read].mean(1))
            return torch.cat(found).float().cpu()

        names, states = runtime.model.config.id2label, runtime.states(ids, None, [layer])[layer]
        return cls([names[n] for n in range(len(names))], states[0].float().cpu(), owners, logits)

    @classmethod
    def of_probe(cls, probe: Probe, runtime: Runtime, text: str, words: list[str]) -> "Reader":
        recipe = probe.recipe
        assert recipe
        (pieces,), scorer = runtime.splitter.cut([text], recipe.view), probe.scorer()
        encoded = runtime.splitter.texts([pieces.ids], [pieces.frame])
        (states,) = runtime.vectors(encoded, recipe.layers).values()
        owners = _owners(text, words, [start for start, _ in pieces.spans])

        def logits(copies: Tensor) -> Tensor:
            scores = scorer([pool(each, recipe.kind) for each in copies.numpy()])
            return torch.from_numpy(np.log(np.clip(scores, _LEAST, None)))

        return cls(probe.classes, torch.from_numpy(states), owners, logits)


def _owners(text: str, words: list[str], places: Any) -> np.ndarray:
    """The number of the word at each of some characters."""
    ends = [0]
    for word in words:
        ends.append(max(text.find(word, ends[-1]), ends[-1]) + len(word))
    return np.searchsorted(ends[1:-1], places, "right")


def reasons(reader: Reader, geometry: Geometry, concepts: np.ndarray) -> dict[str, Any]:
    """`concepts` is (words,). Each `drop` is the fall in the log-odds of the answer.

    A word is removed by putting the mean in its place, and a concept as in the table's `ablate`.
    Concepts are ranked by the drops of their words, so their own removal is a check.
    """
    states, mean = reader.states, torch.from_numpy(geometry.mean)
    present = list(dict.fromkeys(concepts.tolist()))

    def changed(words: np.ndarray, new: Tensor) -> Tensor:
        return torch.where(torch.from_numpy(np.isin(reader.words, words))[:, None], new, states)

    copies = [states, *(changed(np.array([n]), mean) for n in range(len(concepts)))]
    for concept in present:
        direction = geometry.directions[concept]
        removed = removal(geometry.mean, direction, direction, states)
        copies.append(changed(np.flatnonzero(concepts == concept), removed))
    logits = reader.logits(torch.stack(copies)).double()
    best = int(logits[0].argmax())
    odds = logits[:, best] - logits.index_fill(1, torch.tensor([best]), -torch.inf).logsumexp(1)
    results = [
        {"drop": round(drop, 4), "probability": round(chance, 4)}
        for drop, chance in zip((odds[0] - odds).tolist(), odds.sigmoid().tolist(), strict=True)
    ]
    words = [
        {"position": n, "concept": concept} | results[1 + n]
        for n, concept in enumerate(concepts.tolist())
    ]
    ranked: list[dict[str, Any]] = [
        {"concept": concept, "positions": np.flatnonzero(concepts == concept).tolist()}
        | {"attribution": round(sum(w["drop"] for w in words if w["concept"] == concept), 4)}
        | result
        for concept, result in zip(present, results[1 + len(words) :], strict=True)
    ]
    return {
        "label": reader.labels[best],
        "probability": results[0]["probability"],
        "words": words,
        "concepts": sorted(ranked, key=lambda each: -each["attribution"]),
    }
