"""How each concept, and its automatic name, holds on the held-out words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from conceptgrid.concepts.alignment import is_judged
from conceptgrid.concepts.held_out.measures import Judge
from conceptgrid.concepts.naming import NameReader, named_tag
from conceptgrid.corpus.word_table import Words


def of_concepts(
    judge: Judge,
    fitted: np.ndarray,
    test: Words,
    held: np.ndarray,
    portraits: Sequence[dict[str, Any]],
    known: tuple[np.ndarray, np.ndarray],
) -> list[dict[str, Any]]:
    """A record for each portrait.

    `fitted` and `held` give the concept of each word of a split, and `known` says for each of the
    two splits which words count for or against a tag.
    """
    reader, records, scored = NameReader(test), [], judge.scored
    for portrait in portraits:
        members, own = held == portrait["concept"], fitted == portrait["concept"]
        tags, count = judge.train[own & known[0]], int((members & scored).sum())
        meant, precision = reader.meant(portrait["words"], portrait["traits"]), None
        if (tags >= 0).any() and is_judged(own.sum(), np.array(len(tags))):
            tag = np.bincount(tags[tags >= 0]).argmax()
            if len(given := judge.test[members & (judge.test >= 0)]):
                precision = float(np.mean(given == tag))
            if named_tag(judge.names[tag], np.mean(tags == tag)) and judge.has_tags:
                meant &= judge.test == tag
                members &= known[1]
        size = int(members.sum())
        f1 = float(2 * (meant & members).sum() / (meant.sum() + size)) if size else None
        records.append({"held_out_words": count, "held_out_precision": precision, "name_f1": f1})
    return records
