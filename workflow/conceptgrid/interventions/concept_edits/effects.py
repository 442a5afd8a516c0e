"""Ablates concepts on held-out text, and finds the outputs that stand for each under steering.

docs/reference/interventions.md defines the measures.
"""

from collections.abc import Mapping
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from conceptgrid.cluster.codes import Codes
from conceptgrid.cluster.vectors import normalised
from conceptgrid.corpus.words.table import Words
from conceptgrid.interventions.directions import Geometry
from conceptgrid.interventions.measuring.evaluator import EditEvaluator, LayerEdit, own_loss
from conceptgrid.interventions.measuring.summaries import mean, summary_with_verdict
from conceptgrid.interventions.state_edits import project_out
from conceptgrid.models.text.pieces import Splitter
from conceptgrid.models.text.rows import RowEncoder, pieces_of_rows

RANDOM_ABLATIONS, STEERING_CONTROLS = 3, 4
# Neighbouring positions rise alike under steering, so one in this many is read.
STEERING_STRIDE = 4
PROMOTED_TOKENS = 10

Row = dict[str, Any]


def ablate(
    evaluator: EditEvaluator, geometry: Geometry, active: Mapping[int, np.ndarray], seed: int
) -> list[Row]:
    """Ablate each concept at its rows. `active` has a (rows,) mask of those for each concept."""
    active = {concept: rows & evaluator.editable for concept, rows in active.items()}
    changes = []
    for concept, rows in active.items():
        direction, rng = geometry.direction(concept), np.random.default_rng([seed, concept])
        drawn = normalised(rng.normal(size=(RANDOM_ABLATIONS, len(direction))))
        changes += [
            LayerEdit(partial(project_out, geometry.mean, direction, along), rows)
            for along in (direction, *drawn)
        ]
    found, table = iter(evaluator.run(changes, own_loss)), []
    for concept, rows in active.items():
        own, *others = (next(found) for _ in range(1 + RANDOM_ABLATIONS))
        sizes = np.where(own.outputs > 0, np.bincount(evaluator.sentence_of, rows), 0)
        controls = [each.rise[:, 0] for each in others]
        if row := summary_with_verdict(own.rise[:, 0], sizes, controls, evaluator.cases):
            row["kl"] = mean(own.kl, own.outputs)
        table.append({"concept": concept, "measure": evaluator.loss} | row)
    return table


def outputs_by_strength(
    codes: Codes, concepts: list[int], outputs: np.ndarray
) -> dict[int, dict[int, float]]:
    """For each concept, sum its strengths by the (rows,) `outputs`, in ascending order of those.

    By plain counts, all the units that are active in most rows would stand for the same outputs.
    """
    by_unit, found = codes[:, concepts].tocsc(), {}
    for concept, (start, stop) in zip(concepts, pairwise(by_unit.indptr), strict=True):
        own, numbers = np.unique(outputs[by_unit.indices[start:stop]], return_inverse=True)
        totals = np.bincount(numbers, by_unit.data[start:stop])
        found[concept] = dict(zip(own.tolist(), totals.tolist(), strict=True))
    return found


def first_tokens(splitter: Splitter, words: Words) -> np.ndarray:
    """Return (rows,): the id of each row's first token, as it stands in its passage."""
    if words.spans is None:
        pieces = splitter.pieces_of(words.word)
        return np.array([pieces[word][0] for word in words.word], np.int64)
    found = np.zeros(len(words), np.int64)
    for rows, passage, located in RowEncoder(splitter).located(words.spans):
        positions, counts = pieces_of_rows(words.spans.take(rows), passage, located)
        found[rows] = np.take(located.tokens.ids, positions[np.cumsum(counts) - counts])
    return found
