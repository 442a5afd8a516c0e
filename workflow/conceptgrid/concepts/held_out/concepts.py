"""How each concept, and its automatic name, holds on the held-out words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from conceptgrid.concepts.alignment.overlap import is_judged
from conceptgrid.concepts.held_out.measures import HeldOutScorer
from conceptgrid.concepts.profiles.naming import NameReader, named_tag
from conceptgrid.corpus.words.table import Words


def of_concepts(
    scorer: HeldOutScorer,
    fitted: np.ndarray,
    test: Words,
    held: np.ndarray,
    profiles: Sequence[dict[str, Any]],
    known: tuple[np.ndarray, np.ndarray],
) -> list[dict[str, Any]]:
    """A record for each profile.

    `fitted` and `held` give the concept of each word of a split, and `known` says for each of the
    two splits which words count for or against a tag.
    """
    reader, records, scored = NameReader(test), [], scorer.scored
    for profile in profiles:
        members, own = held == profile["concept"], fitted == profile["concept"]
        tags, count = scorer.train[own & known[0]], int((members & scored).sum())
        meant, precision = reader.meant(profile["words"], profile["traits"]), None
        if (tags >= 0).any() and is_judged(own.sum(), np.array(len(tags))):
            tag = np.bincount(tags[tags >= 0]).argmax()
            if len(given := scorer.test[members & (scorer.test >= 0)]):
                precision = float(np.mean(given == tag))
            if named_tag(scorer.names[tag], np.mean(tags == tag)) and scorer.has_tags:
                meant &= scorer.test == tag
                members &= known[1]
        size = int(members.sum())
        f1 = float(2 * (meant & members).sum() / (meant.sum() + size)) if size else None
        records.append({"held_out_words": count, "held_out_precision": precision, "name_f1": f1})
    return records
