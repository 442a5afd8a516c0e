"""Joins the concepts of an index with those of the fitted rows. Each may have some of its own."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from conceptgrid.concepts.index.stored_index import StoredIndex
from conceptgrid.concepts.profiles.naming import concept_key
from conceptgrid.concepts.profiles.stored import read_concept_profiles, read_unit_map

Record = dict[str, Any]


def with_absent(facts: Sequence[Record], fitted: Sequence[Record]) -> list[Record]:
    """Add to an index's alignment the fitted concepts that are active nowhere in the index.

    A cluster of Ward's, for example, may be no row's nearest. It keeps its key and its name.
    """
    is_tagged = any(each["tagged_words"] is not None for each in facts)
    empty = {"size": 0, "types": 0, "top_words": "", "best_tag": None, "purity": None}
    empty |= {"eligible": False, "aligned": False, "tagged_words": 0 if is_tagged else None}
    found = {each["concept"]: {"concept": each["concept"], **empty} for each in fitted}
    found |= {each["concept"]: each for each in facts}
    return [found[concept] for concept in sorted(found)]


def indexed_concepts(facts: Sequence[Record], profile: Path, index: StoredIndex) -> list[Record]:
    """Return the facts and the profile of every concept, with the index's words and traits.

    `facts` are those of the alignment with the index. The concepts ascend.
    """
    fitted = read_concept_profiles(profile)
    concepts, profiles = with_absent(facts, fitted), {each["concept"]: each for each in fitted}
    unit_map, known = read_unit_map(profile), np.zeros(index.n_units, bool)
    known[[each["concept"] for each in concepts]] = True
    typical = index.typical_words()
    for each in index.units().select(["unit", "words", "traits"]).to_pylist():
        if (unit := each.pop("unit")) not in profiles:
            # The key must outlast a growing index, so it does not depend on the members.
            key = concept_key(f"{index.key} unit {unit}", np.zeros(0))
            profiles[unit] = {"key": key, "typical": [], "borderline": []}
            profiles[unit] |= {"typical_words": typical[unit], **unit_map.record(unit, known)}
        profiles[unit] |= each
    return [each | profiles[each["concept"]] for each in concepts]
