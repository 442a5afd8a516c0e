"""The text of a shard: a part of the train split that one job can read and hold."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from conceptgrid.corpus import passages, tasks
from conceptgrid.corpus.jobs import READERS_VERSION, Corpora, Corpus, Excerpt
from conceptgrid.corpus.records import Kind, Notes, Sentence, Splits
from conceptgrid.corpus.streaming.held_out import HeldOutTexts
from conceptgrid.corpus.streaming.listing import TaskBlock, files_of, words_of
from conceptgrid.corpus.streaming.sample import DividedTask
from conceptgrid.corpus.words.stored import read_words
from conceptgrid.corpus.words.table import Words
from conceptgrid.engine.context import Context
from conceptgrid.engine.job import Job
from conceptgrid.fingerprint import fingerprint


@dataclass(frozen=True)
class ShardText(ABC):
    key: str
    """A fingerprint of its words."""
    size: int
    """About how many words it has."""

    @property
    @abstractmethod
    def needs(self) -> list[Job]:
        """The jobs whose outputs `read` reads."""

    @abstractmethod
    def read(self, notes: Notes) -> Words:
        """Return its words, without tags. They are whole sentences, and there may be none."""


@dataclass(frozen=True)
class SampleShard(ShardText):
    """One of `count` parts of the sample's train split."""

    table: Corpus
    number: int
    count: int

    @property
    def needs(self) -> list[Job]:
        return [self.table]

    def read(self, notes: Notes) -> Words:
        words = read_words(self.table.output)
        ends = np.array([self.number, self.number + 1]) * len(words) // self.count
        return words.take(np.arange(*words.bounds[np.searchsorted(words.bounds, ends)]))


@dataclass(frozen=True)
class BlockShard(ShardText):
    """Some blocks of the training files, without the texts that are copies of held-out ones."""

    excerpt: Excerpt
    """Its task lists only these blocks."""
    kind: Kind
    held_out: HeldOutTexts | None

    @property
    def needs(self) -> list[Job]:
        return [self.held_out] if self.held_out else []

    def read(self, notes: Notes) -> Words:
        return self.excerpt.take(Splits(self.records(notes), [], []))

    def records(self, notes: Notes) -> list[Sentence]:
        """Return its sentences, texts or sections, with the tags that tagged words have."""
        records = tasks.read_records(self.excerpt.task, self.kind, notes)
        if self.held_out:
            records = self.held_out.without_copies(records, notes)
        if self.kind == "plain":
            return passages.in_sections(records, passages.LONGEST_SECTION)
        return records


def plan_shards(
    use: str,
    divided: DividedTask,
    text: Corpus,
    budget: int | None,
    corpora: Corpora,
    context: Context,
) -> list[ShardText]:
    """Divide the whole train split, or about `budget` words of it, into shards.

    `text` is any table of the sample's train split, whose settings the shards take over. Each
    `use`, such as "index", has its own pinned packing.
    """
    excerpt, shard_words = replace(text.excerpt, tags=None), context.compute.shard_words
    table = corpora.table(replace(excerpt, budget=budget))
    words = table.words or 0
    count = max(1, math.ceil(words / shard_words))
    shards: list[ShardText] = [
        SampleShard(fingerprint(table.name, number, count), words // count, table, number, count)
        for number in range(count)
    ]
    if packs := divided.packed(use, budget and max(0, budget - words), shard_words, context):
        kind, held_out = tasks.task_kind(excerpt.task), HeldOutTexts.plan(excerpt, corpora)
        settings = (READERS_VERSION, tasks.reading_settings(excerpt.task), excerpt.roles, kind)
        common = fingerprint(settings, held_out and held_out.name)
        shards += (_block_shard(common, pack, excerpt, kind, held_out) for pack in packs)
    return shards


def _block_shard(
    common: str,
    blocks: Sequence[TaskBlock],
    excerpt: Excerpt,
    kind: Kind,
    held_out: HeldOutTexts | None,
) -> BlockShard:
    key = fingerprint(common, [each.key for each in blocks])
    own = replace(excerpt, task=excerpt.task.with_files(files_of(blocks)), budget=None)
    return BlockShard(key, words_of(blocks), own, kind, held_out)
