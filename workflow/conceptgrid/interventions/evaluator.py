"""Held-out sentences, on which a model is run once as it is and then once for each change."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from conceptgrid.concepts.alignment.chance import cases_of
from conceptgrid.concepts.held_out.loss import BATCH_PIECES, MASKED_SHARE
from conceptgrid.concepts.verdicts import interval, resampled_means, verdict
from conceptgrid.corpus.words.table import Words
from conceptgrid.errors import InputError
from conceptgrid.interventions.heads import objective
from conceptgrid.models.batches import length_batches, pad
from conceptgrid.models.editing.resuming import Resumer
from conceptgrid.models.runtime import Runtime
from conceptgrid.progress import Progress
from conceptgrid.tuning.tagger import Tagger

Readout = Callable[[Tensor, Tensor], Tensor]
"""From (places, outputs) log-probabilities and (places,) targets to (places, measures)."""


class Change(NamedTuple):
    apply: Callable[[Tensor], Tensor]
    """From (pieces, width) states to those that take their place."""
    words: np.ndarray | None = None
    """(words,) whether it is made at each. Default: everywhere."""


class Sums(NamedTuple):
    """Of one change, over each sentence."""

    rise: np.ndarray
    """(sentences, measures) of the readout."""
    kl: np.ndarray
    places: np.ndarray
    """How many outputs were read."""


@dataclass(frozen=True)
class _Batch:
    """Each but `sentences` is (inputs, pieces). For a label, the last two are (inputs, 1)."""

    sentences: np.ndarray
    ids: Tensor
    mask: Tensor
    words: Tensor
    """The number of each piece's word; -1 for one that is never changed."""
    asked: Tensor
    targets: Tensor


class EditEvaluator:
    def __init__(
        self, runtime: Runtime, words: Words, layer: int, seed: int = 0, groups: Words | None = None
    ) -> None:
        """`groups` holds the same words, tagged with their groups."""
        self.runtime, self.words, self.layer = runtime, words, layer
        self.objective, self._seed = objective(runtime), seed
        self.sentences = words.by_sentence(words.word)
        self.sentence_of = np.unique(words.sentence, return_inverse=True)[1]
        self.cases = cases_of(words, groups)[words.bounds[:-1]]
        """(sentences,) the number of each one's group, or its own."""
        self._resumer = Resumer(runtime, layer)

    @cached_property
    def tags(self) -> np.ndarray | None:
        """(words,) among the head's outputs, or -1. None where it has other names for them."""
        names = self.runtime.model.config.id2label
        known = {name.casefold().removeprefix("label_"): n for n, name in names.items()}
        known |= {name: n for n, name in names.items()}
        given = [tag or "" for tag in self.words.tag or [None] * len(self.words)]
        found = np.array([known.get(tag, known.get(tag.casefold(), -1)) for tag in given])
        return found if (found >= 0).sum() > 0.9 * sum(map(bool, given)) else None

    @property
    def loss(self) -> str:
        """What tables call the model's own loss."""
        own = self.objective in ("tag", "label") and self.tags is None
        return f"loss of {'its own' if own else 'the'} {self.objective}"

    def predictions(self) -> np.ndarray:
        """(words,) a tuned head's likeliest output for each word, or for its text."""
        assert isinstance(self.runtime, Tagger)
        with torch.no_grad():
            found = self.runtime.mean_logits(self.sentences).argmax(axis=1)
        return found[self.sentence_of] if self.objective == "label" else found

    def run(self, changes: Sequence[Change], readout: Readout, every: int = 1) -> list[Sums]:
        """A language head is the costliest layer, so it can be read at `every` few pieces."""
        count, found = len(self.sentences), list[Sums]()
        batches = list(self._batches(every))
        progress = Progress("Editing", len(batches), "batches")
        for batch in batches:
            below = self._resumer.below(batch.ids, batch.mask)
            plain = self._read(batch, below, slice(None), batch.asked, torch.clone)
            before, chances = readout(plain, batch.targets[batch.asked]), plain.exp()
            found = found or [
                Sums(np.zeros((count, before.shape[1])), *np.zeros((2, count))) for _ in changes
            ]
            for change, sums in zip(changes, found, strict=True):
                places = batch.words >= 0
                if change.words is not None:
                    places &= torch.from_numpy(change.words)[batch.words]
                asked = batch.asked & places.any(1, keepdim=True)
                if self.objective == "next piece":  # What precedes an edit cannot change.
                    asked &= places.cumsum(1) > 0
                if not (rows := asked.any(1)).any():
                    continue
                edit = partial(_at, places[rows], change.apply)
                after, same = self._read(batch, below, rows, asked, edit), asked[batch.asked]
                rise = readout(after, batch.targets[asked]) - before[same]
                kl = torch.linalg.vecdot(chances[same], after.neg_().add_(plain[same]))
                if not kl.isfinite().all():
                    raise InputError(
                        f"The model gives NaN or infinity with layer {self.layer} edited. "
                        "Lower the strength, or remove the model's `dtype`."
                    )
                owners = batch.sentences[asked.nonzero()[:, 0].numpy()]
                for total, values in zip(sums, (rise, kl, torch.ones(len(kl))), strict=True):
                    np.add.at(total, owners, values.cpu().numpy())
            progress.advance()
        return found

    def _read(
        self, batch: _Batch, below: Tensor, rows: Any, asked: Tensor, edit: Callable
    ) -> Tensor:
        ids, mask, asked, below = (x[rows] for x in (batch.ids, batch.mask, asked, below))
        with self._resumer.resuming(below), self.runtime.editing({self.layer: edit}):
            return self.runtime.logits_at(ids, mask, asked).log_softmax(1)

    def _batches(self, every: int) -> Iterator[_Batch]:
        runtime, rng = self.runtime, np.random.default_rng(self._seed)
        encoded, tags = runtime.encode(self.sentences), None
        inputs, word_of = encoded.inputs, encoded.rows
        if self.objective in ("tag", "label"):
            tags = torch.from_numpy(self.predictions() if self.tags is None else self.tags)
        lengths = [len(each.ids) for each in inputs]
        for numbers in length_batches(lengths, BATCH_PIECES, not runtime.traits.ignores_padding):
            own = [inputs[n] for n in numbers]
            ids, mask = pad([each.ids for each in own], runtime.splitter.pad_id)
            words = torch.full_like(ids, -1)
            for row, each in zip(words, own, strict=True):
                row[each.positions] = torch.from_numpy(word_of[each.pieces])
            firsts = word_of[[each.pieces[0] for each in own]]
            asked, targets = words >= 0, ids
            if tags is not None:
                targets = tags[firsts][:, None] if self.objective == "label" else tags[words]
                asked = (targets >= 0) & (self.objective == "label" or asked)
            elif self.objective == "next piece":
                asked, targets = functional.pad(asked[:, 1:], (0, 1)), ids.roll(-1, 1)
                asked &= torch.from_numpy(rng.random(ids.shape) < 1 / every)
            else:
                asked &= torch.from_numpy(rng.random(ids.shape) < MASKED_SHARE)
                ids = ids.masked_fill(asked, runtime.splitter.tokenizer.mask_token_id)
            if runtime.traits.causal:  # It parks its attention there, whatever the piece.
                words[:, 0] = -1
            yield _Batch(self.sentence_of[firsts], ids, mask, words, asked, targets)


def _at(places: Tensor, apply: Callable[[Tensor], Tensor], state: Tensor) -> Tensor:
    state = state.clone()
    state[places] = apply(state[places])
    return state


def own_loss(log_probabilities: Tensor, targets: Tensor) -> Tensor:
    return -log_probabilities.gather(1, targets.to(log_probabilities.device)[:, None])


def summary(
    rise: np.ndarray, sizes: np.ndarray, controls: Sequence[np.ndarray], cases: np.ndarray
) -> dict[str, Any]:
    """The mean effect with its interval, from (sentences,) sums, sizes and numbers of cases."""
    if not sizes.any():
        return {}
    found = {"effect": float(rise.sum() / sizes.sum()), "sentences": int((sizes > 0).sum())}
    if (resamples := resampled_means(rise, sizes, cases)) is not None:
        found["effect_low"], found["effect_high"] = interval(resamples)
    return found | {"control": mean(np.mean(controls, axis=0), sizes)}


def judged_summary(
    rise: np.ndarray, sizes: np.ndarray, controls: Sequence[np.ndarray], cases: np.ndarray
) -> dict[str, Any]:
    """The summary, with the verdict on the effect."""
    found = summary(rise, sizes, controls, cases)
    return found and found | {"verdict": verdict(rise, controls, sizes, cases)}


def mean(sums: np.ndarray, sizes: np.ndarray) -> float:
    return float(sums.sum() / max(sizes.sum(), 1))
