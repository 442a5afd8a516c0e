"""The rows of an index with their tags, which are read one shard at a time."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from conceptgrid.concepts.alignment.chance import labels_whole_texts
from conceptgrid.concepts.alignment.overlap import MIN_TAG_COUNT, TaggedRows
from conceptgrid.concepts.alignment.stored import piece_tags
from conceptgrid.concepts.index.stored_shard import StoredShard
from conceptgrid.concepts.index.vocabulary import Vocabulary
from conceptgrid.corpus.jobs import GROUPS
from conceptgrid.corpus.streaming.shard_tags import read_tags
from conceptgrid.store.atomic import damaged

ENTRIES_AT_ONCE = 3_000_000


class TaggedShard(NamedTuple):
    stored: StoredShard
    tags_file: Path

    def tags(self, column: str | None) -> pa.Array:
        """Read the (rows,) tags in a column of the file, or for None the numbers of pieces."""
        if column is None:
            counts = self.stored.columns("pieces")["pieces"].to_numpy()
            return pa.array(piece_tags(range(counts.max(initial=0) + 1)), pa.string()).take(counts)
        tags = read_tags(self.tags_file, column)
        if len(tags) != (words := self.stored.about["words"]):
            cause = f"it has {len(tags):,} words, and {self.stored.folder} has {words:,}"
            raise damaged(self.tags_file, cause)
        return tags.take(self.stored.columns("owner")["owner"]).combine_chunks()

    def texts(self) -> np.ndarray:
        """Return the (rows,) number of each row's sentence or text in the shard, from 0."""
        sentences = self.stored.columns("sentence")["sentence"].to_numpy()
        return np.cumsum(np.diff(sentences, prepend=-1) > 0) - 1

    def strengths(self, key: str, concepts: np.ndarray) -> Iterator[sparse.csr_array]:
        """Read a dictionary's codes in (concepts, rows) parts, which add up to the whole.

        `concepts` ascends, and has every unit that is active.
        """
        parts = 1 + self.stored.count(key) // ENTRIES_AT_ONCE
        edges = np.linspace(0, self.stored.n_units(key), parts + 1).astype(int).tolist()
        shape = (len(concepts), len(self.stored))
        for first, stop in pairwise(edges):
            units, rows, strengths = self.stored.entries(key, range(first, stop))
            bounds = np.r_[np.searchsorted(units, concepts), len(units)]
            yield sparse.csr_array((strengths.astype(np.float64), rows, bounds), shape=shape)


def numbers_in(tags: pa.Array, names: Sequence[str]) -> np.ndarray:
    """Return each tag's place among the names, and -1 for none."""
    return pc.index_in(tags, pa.array(names, pa.string())).fill_null(-1).to_numpy()


class ShardRows(NamedTuple):
    rows: TaggedRows
    owners: np.ndarray
    """(rows,) the number of each row's word in the shard."""
    texts: np.ndarray
    """(rows,) the number of each row's sentence or text in the shard."""
    among_texts: slice
    """Where the shard's texts stand among those of the index."""


class TaggedIndex:
    """One label set over a whole index. Tags and word types are numbered by first appearance."""

    def __init__(
        self, shards: Sequence[TaggedShard], column: str | None, complete: bool, scratch: Path
    ) -> None:
        """In a `complete` label set, a word without a tag is known to have none."""
        self.shards, self._column, self._complete = shards, column, complete
        self._vocabulary = Vocabulary(scratch, (each.stored.types()[1] for each in shards))
        counts: dict[str, int] = {}
        self.labels_whole_texts = True
        for shard in shards:
            tags = shard.tags(column)
            found = tags.drop_null().value_counts().to_pylist()
            for name, count in (each.values() for each in found):
                counts[name] = counts.get(name, 0) + count
            self.labels_whole_texts &= labels_whole_texts(
                numbers_in(tags, [*counts]), shard.texts()
            )
        self.tag_names = list(counts)
        self.counted = np.array([count >= MIN_TAG_COUNT for count in counts.values()], bool)
        """(tags,) whether the tag counts in coverage."""
        self.shape = (len(self._vocabulary), len(counts))
        """Its numbers of word types and of tags."""

    def __iter__(self) -> Iterator[ShardRows]:
        first = 0
        for number, shard in enumerate(self.shards):
            types = self._vocabulary.numbers(number)[shard.stored.types()[0]]
            tags, texts = numbers_in(shard.tags(self._column), self.tag_names), shard.texts()
            owners = shard.stored.columns("owner")["owner"].to_numpy()
            among_texts = slice(first, first := first + texts.max(initial=-1) + 1)
            rows = TaggedRows(types, tags, (tags >= 0) | self._complete)
            yield ShardRows(rows, owners, texts, among_texts)

    def labels_and_cases(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each whole text's label, and its case: its group, or else the text itself.

        Both are (texts,). A group is one case in all the shards, and only its name's hash is held.
        """
        labels, grouped, hashes = [], [], []
        for shard in self.shards:
            firsts = np.flatnonzero(np.diff(shard.texts(), prepend=-1))
            labels.append(numbers_in(shard.tags(self._column).take(firsts), self.tag_names))
            groups = shard.tags(GROUPS).take(firsts)
            grouped.append(groups.is_valid().to_numpy(zero_copy_only=False))
            hashes.append(pd.util.hash_array(groups.drop_null().to_numpy(zero_copy_only=False)))
        has_group = np.concatenate(grouped)
        cases = np.arange(len(has_group))
        cases[has_group] = -1 - pd.factorize(np.concatenate(hashes))[0]
        return np.concatenate(labels), cases
