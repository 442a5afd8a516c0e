"""Ablating and steering concepts on held-out text. docs/interventions.md defines the measures."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from conceptgrid.concepts.verdicts import FEWEST_CONTROLS
from conceptgrid.interventions.directions import Geometry, unit
from conceptgrid.interventions.evaluator import (
    Change,
    EditEvaluator,
    judged_summary,
    mean,
    own_loss,
)
from conceptgrid.interventions.samples import samples

RANDOM_EDITS, FEWEST_OTHERS = 3, 4
# Neighbouring positions of a sentence rise alike under steering.
EVERY = 4

Row = dict[str, Any]


def removal(mean: np.ndarray, direction: np.ndarray, along: np.ndarray, state: Tensor) -> Tensor:
    """Move each state `along`, by as much as it lies beyond the mean in `direction`."""
    centre, own, other = (torch.from_numpy(each).to(state) for each in (mean, direction, along))
    return state - ((state - centre) @ own)[..., None] * other


def ablate(
    evaluator: EditEvaluator,
    geometry: Geometry,
    concepts: Sequence[int],
    assigned: np.ndarray,
    seed: int,
) -> list[Row]:
    """`assigned` is (words,): each held-out word's concept."""
    if (
        evaluator.runtime.traits.causal
        and evaluator.runtime.encode([["a"]]).inputs[0].positions[0] == 0
    ):
        assigned = np.where(evaluator.words.position == 0, -1, assigned)  # These are never changed.
    changes = []
    for concept in concepts:
        direction = geometry.directions[concept]
        drawn = np.random.default_rng([seed, concept]).normal(size=(RANDOM_EDITS, len(direction)))
        changes += [
            Change(partial(removal, geometry.mean, direction, along), assigned == concept)
            for along in (direction, *unit(drawn))
        ]
    found, rows = iter(evaluator.run(changes, own_loss)), []
    for concept in concepts:
        own, *others = (next(found) for _ in range(1 + RANDOM_EDITS))
        sizes = np.bincount(evaluator.sentence_of, assigned == concept) * (own.places > 0)
        row = judged_summary(own.rise[:, 0], sizes, [x.rise[:, 0] for x in others], evaluator.cases)
        row |= {"kl": mean(own.kl, own.places)} if row else {}
        rows.append({"concept": concept, "measure": evaluator.loss} | row)
    return rows


def steer(
    evaluator: EditEvaluator,
    geometry: Geometry,
    concepts: Mapping[int, Counter[str]],
    outputs: Sequence[Mapping[int, int]],
    strength: float,
    seed: int,
) -> list[Row]:
    """`outputs` counts, for each concept, the head's outputs that stand for it."""
    used = sorted({output for each in outputs for output in each})
    shares = torch.tensor([[each.get(n, 0) for each in outputs] for n in used]).view(
        -1, len(outputs)
    )
    shares = shares / shares.sum(0).clamp(min=1)
    shifts = torch.from_numpy(np.stack([geometry.directions[n] for n in concepts]))
    shifts = shifts * (strength * geometry.norm)
    what = evaluator.objective if evaluator.objective in ("tag", "label") else "words"
    # Among a head's few answers, another concept's direction pushes against this one's.
    count = FEWEST_OTHERS if what != "words" or len(concepts) <= FEWEST_CONTROLS else 0
    drawn = unit(np.random.default_rng(seed).normal(size=(count, shifts.shape[1])))
    randoms = torch.from_numpy(drawn * (strength * geometry.norm))
    changes = [Change(partial(_shifted, shift)) for shift in (*shifts, *randoms)]
    found = evaluator.run(changes, lambda logs, _: logs[:, used] @ shares.to(logs), EVERY)
    written = samples(evaluator.runtime, evaluator.sentences, evaluator.layer, shifts)
    rows = []
    for number, (concept, own) in enumerate(zip(concepts, found, strict=False)):
        others = found[len(concepts) :] or [each for each in found if each is not own]
        rise, *controls = (each.rise[:, number] for each in (own, *others))
        row = judged_summary(rise, own.places, controls, evaluator.cases) if outputs[number] else {}
        measure = f"log-probability of its {what}"
        place = {"concept": concept, "strength": strength, "measure": measure}
        rows.append({**place, **row, "kl": mean(own.kl, own.places), **written[number]})
    return rows


def first_pieces(evaluator: EditEvaluator, words: Counter[str]) -> Counter[int]:
    pieces, found = evaluator.runtime.splitter.pieces_of(words), Counter[int]()
    for word, count in words.items():
        found[pieces[word][0]] += count
    return found


def _shifted(shift: Tensor, state: Tensor) -> Tensor:
    return state + shift.to(state)
