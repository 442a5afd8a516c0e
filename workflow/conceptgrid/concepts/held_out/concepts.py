"""How each concept, and its automatic name, holds on the held-out words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from conceptgrid.concepts.held_out.measures import Judge
from conceptgrid.concepts.naming import NameReader, named_tag
from conceptgrid.corpus.word_table import Words


def of_concepts(
    judge: Judge,
    fitted: np.ndarray,
    test: Words,
    held: np.ndarray,
    portraits: Sequence[dict[str, Any]],
) -> list[dict[str, Any]]:
    """A record for each portrait. `fitted` and `held` give the concept of each word of a split."""
    reader, records = NameReader(test), []
    for portrait in portraits:
        members, tags = held == portrait["concept"], judge.train[fitted == portrait["concept"]]
        meant, precision = reader.meant(portrait["words"], portrait["traits"]), None
        if (tags >= 0).any():
            tag = np.bincount(tags[tags >= 0]).argmax()
            if named_tag(judge.names[tag], np.mean(tags == tag)) and judge.has_tags:
                meant &= judge.test == tag
            if len(given := judge.test[members & (judge.test >= 0)]):
                precision = float(np.mean(given == tag))
        size = int(members.sum())
        f1 = float(2 * (meant & members).sum() / (meant.sum() + size)) if size else None
        records.append({"held_out_words": size, "held_out_precision": precision, "name_f1": f1})
    return records
