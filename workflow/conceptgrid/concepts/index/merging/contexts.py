"""The place, the neighbour and the role that a unit's members share in a whole index.

The rules are those of `profiles/contexts.py`. To count every neighbour of every unit would take
much memory. So a first pass over the shards finds the only neighbour that could be shared, by Boyer
and Moore's majority vote, and a second pass counts that one.
"""

from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from conceptgrid.concepts.index.merging.naming import each_spelling
from conceptgrid.concepts.index.merging.word_counts import sum_by_label
from conceptgrid.concepts.index.stored_shard import Entries, StoredShard
from conceptgrid.concepts.profiles.contexts import FIRST_WORD, SENTENCE_START
from conceptgrid.concepts.profiles.naming import SHARED
from conceptgrid.concepts.profiles.spelling import shortened

_FEWEST_MEMBERS = 3
_SIDES = ("after", "before")
_OPENINGS = {FIRST_WORD: "opens_turn", SENTENCE_START: "opens_sentence"}


class ShardContexts:
    """Where the rows of one shard stand."""

    def __init__(self, shard: StoredShard, quotes: np.ndarray) -> None:
        """`quotes` (rows,) has the number of each row's word as a neighbour, from 1."""
        table = shard.columns("sentence", "position", "turn", "role", *_OPENINGS.values())
        sentence, position, turn = (np.diff(column.to_numpy()) for column in table.columns[:3])
        follows = (sentence == 0) & (position == 1) & (turn == 0)
        self.neighbours = {side: np.zeros(len(quotes), np.int32) for side in _SIDES}
        """For each side, the (rows,) number of the neighbour, or 0 if there is none."""
        self.neighbours["after"][1:] = quotes[:-1] * follows
        self.neighbours["before"][:-1] = quotes[1:] * follows
        self.having = {trait: table[column].to_numpy() for trait, column in _OPENINGS.items()}
        """For each opening and each role, the (rows,) mask of the rows that have it."""
        for role in table["role"].unique().drop_null().to_pylist():
            self.having[f"{role} turns"] = pc.equal(table["role"], role).fill_null(False).to_numpy()


class SharedContexts:
    """Call `vote` with all the entries of the index, and then `count` with all of them again."""

    def __init__(self, spellings: pa.Array, n_units: int) -> None:
        quotes = each_spelling(spellings, lambda word: shortened(word.lower()))
        self._numbers, self._quotes = quotes.indices.to_numpy() + 1, quotes.dictionary
        self._candidates = {side: np.zeros(n_units, np.int32) for side in _SIDES}
        self._leads = {side: np.zeros(n_units) for side in _SIDES}
        self._strengths: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(n_units))
        """For each side, opening and role, the (units,) strength of the members that have it."""
        self._rows: Counter[str] = Counter()
        self._all_rows = 0

    def of(self, shard: StoredShard, types: np.ndarray) -> ShardContexts:
        """Read the contexts of a shard, whose rows have the (rows,) `types` of the whole index."""
        return ShardContexts(shard, self._numbers[types])

    def vote(self, contexts: ShardContexts, entries: Entries) -> None:
        strengths = entries.strength.astype(np.float64)
        for side, neighbours in contexts.neighbours.items():
            sums = sum_by_label(entries, strengths, neighbours).tocoo()
            leads = 2 * sums.data - np.bincount(sums.row, sums.data)[sums.row]
            ahead = leads > 0
            units, found, leads = sums.row[ahead] + entries.unit[0], sums.col[ahead], leads[ahead]
            earlier = self._candidates[side][units]
            balance = self._leads[side][units] + np.where(found == earlier, leads, -leads)
            self._candidates[side][units] = np.where(balance < 0, found, earlier)
            self._leads[side][units] = np.abs(balance)

    def count_rows(self, contexts: ShardContexts) -> None:
        self._rows.update({trait: int(having.sum()) for trait, having in contexts.having.items()})
        self._all_rows += len(contexts.having[FIRST_WORD])

    def count(self, contexts: ShardContexts, entries: Entries) -> None:
        masks = {trait: having[entries.row] for trait, having in contexts.having.items()}
        for side, neighbours in contexts.neighbours.items():
            masks[side] = neighbours[entries.row] == self._candidates[side][entries.unit]
        for name, mask in masks.items():
            sums = np.bincount(entries.unit[mask], entries.strength[mask])
            self._strengths[name][: len(sums)] += sums

    def traits(self, unit: int, size: int, strength: float) -> list[str]:
        """Return the traits of a unit that has `size` members, with this summed `strength`."""
        if size < _FEWEST_MEMBERS:
            return []
        shared = [x for x in (*_OPENINGS, *_SIDES) if self._strengths[x][unit] >= SHARED * strength]
        traits = [each for each in shared if each in _OPENINGS]
        for side in _SIDES:
            if side in shared and (number := self._candidates[side][unit]):
                traits.append(f"{side} “{self._quotes[number - 1].as_py()}”")
        del traits[1:]
        for role in sorted(self._rows.keys() - _OPENINGS.keys()):
            # If most rows have a role, so do most concepts. The exceptions must then be fewer.
            allowed = (1 - SHARED) * (1 - self._rows[role] / self._all_rows)
            if max(0, strength - self._strengths[role][unit]) < allowed * strength:
                traits.append(role)
        return traits
