"""A merged index: the list of its shards, and what they say together of each unit and each word."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from conceptgrid.concepts.index.examples import STRONGEST
from conceptgrid.concepts.index.histograms import Bins
from conceptgrid.concepts.index.stored_shard import StoredShard
from conceptgrid.concepts.profiles.spelling import visible
from conceptgrid.corpus.content import Passage
from conceptgrid.store.atomic import damaged, read_json, write_json
from conceptgrid.store.formats import check_format, stamp
from conceptgrid.store.sorted_tables import SortedTable, write_sorted

KIND = "index"
_ABOUT = "index.json"
_ROWS_IN_A_GROUP = {"units": 4096, "top_words": 2**15, "examples": 2048, "vocabulary": 2**14}
_ROWS_IN_A_GROUP["histograms"] = 2**16
_KEY_CHARACTERS = 64
# A shard that is made again on other hardware has some other codes near a threshold. It is not
# merged again for that, so its number of codes may differ this much from the listed one.
_ROUNDING = {"rel_tol": 0.01, "abs_tol": 3}


class ListedShard(NamedTuple):
    folder: str
    """Its path, from the folder of the index."""
    rows: int
    entries: int
    """How many values its codes have."""
    first_passage: int
    """Add this to the shard's own numbers of passages, to number those of the whole index."""
    first_sentence: int


def word_keys(spellings: pa.Array) -> pa.Array:
    """Return what the vocabulary is sorted by: the start of each spelling, in lower case."""
    return pc.utf8_slice_codeunits(pc.utf8_lower(spellings), 0, _KEY_CHARACTERS)


def write_table(folder: Path, name: str, table: pa.Table) -> None:
    columns = dict(zip(table.column_names, table.columns, strict=True))
    write_sorted(folder / f"{name}.parquet", KIND, columns, _ROWS_IN_A_GROUP[name])


def write_listing(folder: Path, about: Mapping[str, Any], shards: Sequence[ListedShard]) -> None:
    listed = [each._asdict() for each in shards]
    write_json(folder / _ABOUT, {**stamp(KIND), **about, "shards": listed})


@dataclass(frozen=True)
class StoredIndex:
    """Reads parts of the index of one dictionary. Where `units` are given, only those are read."""

    folder: Path

    @cached_property
    def about(self) -> dict[str, Any]:
        """It has the `unit` of the rows, and the numbers of `words`, `types` and `active` units."""
        about = read_json(self.folder / _ABOUT)
        check_format(KIND, about, self.folder)
        return about

    @cached_property
    def listed(self) -> list[ListedShard]:
        return [ListedShard(**each) for each in self.about["shards"]]

    @property
    def key(self) -> str:
        """What the files of the shards call its dictionary."""
        return self.about["key"]

    @property
    def n_units(self) -> int:
        return self.about["n_units"]

    def __len__(self) -> int:
        return sum(each.rows for each in self.listed)

    def shard(self, number: int) -> StoredShard:
        """Open a shard. One that is missing, cut or of another length is refused by its name."""
        listed = self.listed[number]
        shard = StoredShard(Path(os.path.normpath(self.folder / listed.folder)))
        rows, entries = len(shard), shard.count(self.key)
        if rows != listed.rows or not math.isclose(entries, listed.entries, **_ROUNDING):
            raise damaged(
                shard.folder,
                f"it has {rows:,} rows and {entries:,} codes, where {self.folder} was merged "
                f"from {listed.rows:,} and {listed.entries:,}",
            )
        return shard

    def shards(self) -> Iterator[StoredShard]:
        return map(self.shard, range(len(self.listed)))

    def passage(self, number: int) -> Passage | None:
        """Read the passage that has this number in the whole index, if there is one."""
        firsts = [each.first_passage for each in self.listed]
        first = max((each for each in firsts if each <= number), default=None)
        # The parts of the sample all count from 0.
        for shard in (self.shard(n) for n, each in enumerate(firsts) if each == first):
            for found in shard.passages([number - (first or 0)]).values():
                return found
        return None

    def units(self, units: range | None = None) -> pa.Table:
        """Read a row for each unit that is active anywhere.

        It has the `unit`, its `size`, its summed `strength` and its `peak`, its number of `types`,
        and the `words` and `traits` of its name.
        """
        return self._read("units", units)

    def top_words(self, units: range | None = None) -> pa.Table:
        """Read the `unit`, `word`, `count` and `strength` of each unit's words, the best first."""
        return self._read("top_words", units)

    def examples(self, units: range | None = None) -> pa.Table:
        """Read each unit's examples, the most typical first.

        They have a `unit`, `shard`, `row`, `strength` and `typicality`, the text `before` and
        `after` their `word`, and a `role`. docs/reference/formats.md has the first columns.
        """
        return self._read("examples", units)

    def histograms(self, units: range | None = None) -> Bins:
        """Read each unit's histogram of strengths, or in a clustering of distances."""
        table = self._read("histograms", units)
        return Bins(*(table[name].to_numpy() for name in Bins._fields))

    def typical_words(self) -> dict[int, list[str]]:
        """Return the distinct words of each unit's most typical examples."""
        found = self._first_words("examples", STRONGEST)
        return {unit: list(dict.fromkeys(words)) for unit, words in found.items()}

    def vocabulary(self) -> pa.Table:
        """Read each type's `key`, `word` and `count`, its chief `units` and its `counts` there."""
        return self._read("vocabulary", None)

    def summaries(self, between: str = " ", count: int = 10) -> list[dict[str, Any]]:
        """Return each unit's `concept`, `size`, `types` and first `count` of `top_words`."""
        words = self._first_words("top_words", count)
        units = self._table("units").read("unit", "size", "types")
        records = units.rename_columns({"unit": "concept"}).to_pylist()
        return [each | {"top_words": between.join(words[each["concept"]])} for each in records]

    def _first_words(self, name: str, count: int) -> dict[int, list[str]]:
        """Return the words of each unit's first rows in a table, spelled so that they show."""
        table, found = self._table(name).read("unit", "word"), dict[int, list[str]]()
        owners = table["unit"].to_numpy()
        table = table.filter(np.arange(len(owners)) - np.searchsorted(owners, owners) < count)
        for unit, word in zip(table["unit"].to_pylist(), table["word"].to_pylist(), strict=True):
            found.setdefault(unit, []).append(visible(word))
        return found

    def _read(self, name: str, units: range | None) -> pa.Table:
        table = self._table(name)
        return table.read() if units is None else table.between(units.start, units.stop)

    def _table(self, name: str) -> SortedTable:
        return SortedTable(self.folder / f"{name}.parquet", KIND)
