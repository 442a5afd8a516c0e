"""How each concept, and its automatic name, holds on the held-out rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from conceptgrid.cluster.codes import Codes
from conceptgrid.concepts.alignment.overlap import is_judged
from conceptgrid.concepts.held_out.measures import HeldOutScorer
from conceptgrid.concepts.profiles.naming import NameReader, named_tag
from conceptgrid.corpus.words.table import Words


def score_concepts(
    scorer: HeldOutScorer,
    fitted: Codes,
    test: Words,
    held: Codes,
    profiles: Sequence[dict[str, Any]],
    known: tuple[np.ndarray, np.ndarray],
) -> list[dict[str, Any]]:
    """Return a record for each profile. A concept's members are the rows in which it is active.

    `fitted` and `held` are the codes of the two splits, and `known` says for each split which rows
    count for or against a tag. A profile from an index brings its own `best_tag` and `purity`.
    """
    reader, records = NameReader(test), []
    scored, has_tags = scorer.scored, scorer.has_tags
    numbers = {name: number for number, name in enumerate(scorer.names)}
    columns = fitted.tocsc(), held.tocsc()
    for profile in profiles:
        own, own_strengths = _members(columns[0], profile["concept"])
        members, strengths = _members(columns[1], profile["concept"])
        tags, counted, count = scorer.train[own], known[0][own], int(scored[members].sum())
        described, precision = reader.described(profile["words"], profile["traits"]), None
        name, purity = profile.get("best_tag"), profile.get("purity")
        has_fitted_tag = (tags >= 0).any() and is_judged(np.array(len(own)), counted.sum())
        if "best_tag" not in profile and has_fitted_tag:
            totals = np.bincount(tags[tags >= 0], own_strengths[tags >= 0])
            name = scorer.names[totals.argmax()]
            purity = totals.max() / own_strengths[counted].sum()
        if name is not None:
            # An index may have a tag that neither the fitted nor the held-out rows have.
            tag, held_tags = numbers.get(name, len(numbers)), scorer.test[members]
            if (held_tags >= 0).any():
                right, tagged = strengths[held_tags == tag], strengths[held_tags >= 0]
                precision = float(right.sum() / tagged.sum())
            if named_tag(name, purity) and has_tags:
                described = described[scorer.test[described] == tag]
                members = members[known[1][members]]
        # The described rows ascend, so a search finds each member among them.
        hits = (described.searchsorted(members, "right") - described.searchsorted(members)).sum()
        f1 = float(2 * hits / (len(described) + len(members))) if len(members) else None
        records.append({"held_out_words": count, "held_out_precision": precision, "name_f1": f1})
    return records


def _members(codes: sparse.csc_array, unit: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows in which a unit is active, and its strengths in them."""
    entries = slice(codes.indptr[unit], codes.indptr[unit + 1])
    return codes.indices[entries], codes.data[entries].astype(np.float64)
