"""What became of each concept, from two fits of each model. See docs/reference/changes.md."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from conceptgrid.concepts.reports.sharing import MATCH, MOST, Members, Partners, partners
from conceptgrid.differences.changes.limits import CHANGED, FEWEST_ROWS, MARGIN

_MOST_PARTNERS = 5


class Changes(NamedTuple):
    """One model's concepts against another's. Each field has an entry for each, by rank."""

    concept: np.ndarray
    status: np.ndarray
    jaccard: np.ndarray
    seed_jaccard: np.ndarray
    difference: np.ndarray
    size: np.ndarray
    partners: list[list[int]]
    """The other model's concepts: the parts of a merged one, or else the one that is nearest."""


def compare(first: Sequence[Members], second: Sequence[Members]) -> tuple[Changes, Changes]:
    """Judge each model's concepts against the other's.

    Each argument has a model's fit and its control, and all four are of the same rows.
    """
    across = [[partners(one, other) for other in second] for one in first]
    forward = [[each[0] for each in row] for row in across]
    backward = [[each[1] for each in row] for row in zip(*across, strict=True)]
    return _judge(first, forward), _judge(second, backward)


def _judge(own: Sequence[Members], across: list[list[Partners]]) -> Changes:
    """`across[n][m]` has the partners of the concepts of own fit n in the other model's fit m."""
    size, seed = own[0].sizes, partners(*own)[0]
    main, twins = across
    # A concept is found if either fit of the other model finds it, or its partner in the control.
    found = np.max([x.jaccard for x in main] + [seed.of_partner(x.jaccard) for x in twins], axis=0)
    difference = seed.jaccard - found
    lead = difference - 1 / np.sqrt(size.clip(1))
    differs = (seed.jaccard >= MATCH) & (size >= FEWEST_ROWS) & (lead >= MARGIN)
    conditions = {
        "merged": differs & _is_merged(main[0], size) & _is_merged(main[1], size),
        "split": differs & _is_split(main[0]) & _is_split(main[1]),
        "new": differs & (found < MATCH),
        "kept": main[0].jaccard >= MATCH,
    }
    status = np.select(list(conditions.values()), list(conditions), "unstable")
    order = np.lexsort((-lead, ~np.isin(status, CHANGED)))
    order = order[size[order] > 0]
    named = [_partners_of(unit, status[unit], main[0]) for unit in order.tolist()]
    columns = (status, main[0].jaccard, seed.jaccard, difference, size)
    return Changes(order, *(each[order] for each in columns), named)  # type: ignore[arg-type, call-arg]


def _is_merged(found: Partners, size: np.ndarray) -> np.ndarray:
    """Mark the concepts that consist mostly of two or more of the other's."""
    return (np.diff(found.parts.indptr) > 1) & (found.parts.sum(axis=1) >= MOST * size)


def _is_split(found: Partners) -> np.ndarray:
    """Mark the concepts that lie mostly within one of the other's, which is clearly larger."""
    return np.diff(found.holders.indptr) > 0


def _partners_of(unit: int, status: str, found: Partners) -> list[int]:
    if status not in ("merged", "split"):
        return [int(found.partner[unit])] if found.partner[unit] >= 0 else []
    shared = found.parts if status == "merged" else found.holders
    own = slice(*shared.indptr[unit : unit + 2])
    largest = shared.indices[own][np.argsort(-shared.data[own], kind="stable")]
    return largest[: _MOST_PARTNERS if status == "merged" else 1].tolist()
