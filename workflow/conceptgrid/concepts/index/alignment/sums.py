"""Adds up what each shard gives the scores, as it is and with its labels shuffled.

Labels are shuffled across the whole index. Files are often sorted by label, so a shuffle within a
shard would change nothing.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse

from conceptgrid.concepts.alignment.chance import TEXT_SHUFFLES, shuffled_tags
from conceptgrid.concepts.alignment.overlap import (
    Alignment,
    UnitSums,
    indicator,
    members_by_tag,
    tags_of_types,
)
from conceptgrid.concepts.index.alignment.tagged_index import (
    ShardRows,
    TaggedIndex,
    TaggedShard,
    numbers_in,
)
from conceptgrid.concepts.index.alignment.word_pool import WordPool
from conceptgrid.corpus.jobs import SOURCES
from conceptgrid.progress import Progress


class AlignedIndex(NamedTuple):
    found: Alignment
    shuffles: list[Alignment]
    members: sparse.csr_array
    """(concepts, tags) the numbers of members."""


def align_index(index: TaggedIndex, key: str, concepts: np.ndarray, seed: int) -> AlignedIndex:
    """Align some units of the dictionary that the shards call `key`."""
    rng = np.random.default_rng(seed)
    by_text = index.labels_whole_texts
    chance = _TextShuffles(index, rng) if by_text else _WordShuffle(rng)
    tags_of_type = sparse.csr_array(index.shape, dtype=bool)
    for shard in index:
        tags_of_type += tags_of_types(shard.rows.types, shard.rows.tags, index.shape)
        chance.add(shard)

    totals: dict[int, UnitSums] = {}
    members = sparse.csr_array((len(concepts), index.shape[1]), dtype=np.int64)
    progress = Progress("Aligning", len(index.shards), "shards")
    for tagged, shard in zip(index.shards, index, strict=True):
        shuffled = chance.shuffle(shard)
        for strengths in tagged.strengths(key, concepts):
            members += members_by_tag(strengths, shard.rows.tags, index.shape[1])
            own = UnitSums.of(strengths, shard.rows, tags_of_type)
            by_chance = chance.sums(strengths, shuffled, own, tags_of_type)
            for number, sums in enumerate(chain([own], by_chance)):
                totals[number] = totals[number] + sums if number in totals else sums
        progress.advance(1)
    tags = (index.tag_names, index.counted)
    found, *shuffles = (Alignment(concepts, sums, *tags) for sums in totals.values())
    return AlignedIndex(found, shuffles, members)


def count_sources(
    shards: Sequence[TaggedShard], key: str, concepts: np.ndarray, names: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (concepts, sources) numbers of members, and the (sources,) numbers of rows."""
    members, rows = np.zeros((len(concepts), len(names)), np.int64), np.zeros(len(names), np.int64)
    for shard in shards:
        sources = numbers_in(shard.tags(SOURCES), names)
        for strengths in shard.strengths(key, concepts):
            members += members_by_tag(strengths, sources, len(names)).toarray()
        rows += np.bincount(sources, minlength=len(names))
    return members, rows


class _WordShuffle:
    """The codes stay where they are, and other words take their rows, with their own tags."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._pool = WordPool(rng)

    def add(self, shard: ShardRows) -> None:
        self._pool.add(shard.rows, shard.owners)

    def shuffle(self, shard: ShardRows) -> ShardRows:
        return shard._replace(rows=self._pool.deal(shard.rows, shard.owners))

    def sums(
        self,
        strengths: sparse.csr_array,
        shard: ShardRows,
        own: UnitSums,
        tags_of_type: sparse.csr_array,
    ) -> Iterator[UnitSums]:
        yield UnitSums.of(strengths, shard.rows, tags_of_type)


class _TextShuffles:
    """The words stay, and their texts take other labels. So the spellings have other tags too."""

    def __init__(self, index: TaggedIndex, rng: np.random.Generator) -> None:
        labels, cases = index.labels_and_cases()
        texts, small = np.arange(len(labels)), np.min_scalar_type(-1 - index.shape[1])
        self._labels = [
            shuffled_tags(labels, texts, cases, rng).astype(small) for _ in range(TEXT_SHUFFLES)
        ]
        self._tags_of_type = [sparse.csr_array(index.shape, dtype=bool) for _ in self._labels]

    def add(self, shard: ShardRows) -> None:
        for number, labels in enumerate(self._labels):
            tags, shape = labels[shard.among_texts][shard.texts], self._tags_of_type[number].shape
            self._tags_of_type[number] += tags_of_types(shard.rows.types, tags, shape)

    def shuffle(self, shard: ShardRows) -> ShardRows:
        return shard

    def sums(
        self,
        strengths: sparse.csr_array,
        shard: ShardRows,
        own: UnitSums,
        tags_of_type: sparse.csr_array,
    ) -> Iterator[UnitSums]:
        span = shard.among_texts
        by_text = strengths @ indicator(shard.texts, span.stop - span.start)
        for labels, shuffled in zip(self._labels, self._tags_of_type, strict=True):
            yield own.retagged(by_text, labels[span], shuffled)
