"""The text of a shard: a part of the train split that one job can read and hold."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from conceptgrid.corpus import passages, tasks, texts
from conceptgrid.corpus.config import Relabelled, Task
from conceptgrid.corpus.jobs import (
    GROUPS,
    READERS_VERSION,
    SOURCES,
    TEXT_LABELS,
    Corpora,
    Corpus,
    Excerpt,
)
from conceptgrid.corpus.records import Kind, Notes, Sentence, Splits
from conceptgrid.corpus.splits.families import regrouped
from conceptgrid.corpus.streaming.held_out import LEFT_OUT, HeldOutTexts
from conceptgrid.corpus.streaming.listing import TaskBlock, files_of, in_reading_order, words_of
from conceptgrid.corpus.streaming.sample import DividedTask
from conceptgrid.corpus.text_words import labels_by_text
from conceptgrid.corpus.words.derived import DERIVED, with_derived_tags
from conceptgrid.corpus.words.stored import read_words
from conceptgrid.corpus.words.table import Words
from conceptgrid.engine.context import Context
from conceptgrid.engine.job import Job
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import fingerprint

Tags = list[str | None]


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

    @abstractmethod
    def tags(self, tables: Sequence[Corpus], one_of: Sequence[str]) -> Iterator[Tags]:
        """Yield the tags of those words, of the kind that each table of the sample has.

        `one_of` has the words that the task's key of that name stands for.
        """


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

    def tags(self, tables: Sequence[Corpus], one_of: Sequence[str]) -> Iterator[Tags]:
        words = self.read(Notes())
        for table in tables:
            tagged = read_words(table.output)
            yield tagged.take(tagged.rows_of(words)).tag or []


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
        return self.excerpt.take(Splits(self._records(notes)[0], [], []))

    def tags(self, tables: Sequence[Corpus], one_of: Sequence[str]) -> Iterator[Tags]:
        records, leaks = self._records(Notes())
        words = self.excerpt.take(Splits(records, [], []))
        for table in tables:
            name, task = table.excerpt.tags, self.excerpt.task
            if isinstance(sample := table.excerpt.task, Relabelled) and sample.labels:
                task = Relabelled.of(task, sample.labels)
            if name in DERIVED:
                yield with_derived_tags(words, name).tag or []
            elif name in (TEXT_LABELS, GROUPS, SOURCES):
                labels = self._labels(records, name, task, one_of)
                yield [labels[number] for number in words.sentence.tolist()]
            elif task is self.excerpt.task:
                yield [tag for record in records for tag in record.tags]
            else:
                yield _further_tags(task, leaks, words)

    def _records(self, notes: Notes) -> tuple[list[Sentence], set[int]]:
        """Return its sentences, texts or sections, and the numbers of the records left out."""
        records = tasks.read_records(self.excerpt.task, self.kind, notes)
        leaks = self.held_out.find_leaks(records) if self.held_out else set()
        notes[LEFT_OUT] += len(leaks)
        records = _without(records, leaks)
        if self.kind == "plain":
            records = passages.in_sections(records, passages.LONGEST_SECTION)
        return records, leaks

    def _labels(
        self, records: list[Sentence], name: str, task: Task, one_of: Sequence[str]
    ) -> Tags:
        """Return each record's label, source or group."""
        if name == TEXT_LABELS:
            labels = labels_by_text(texts.labelled_part(task, one_of, Notes()))
            return [labels.get(texts.text_of(record)) for record in records]
        if name == SOURCES:
            return [record.source for record in records]
        # Near copies, and the replies to one prompt, carry their label together.
        grouped = regrouped(task, records) if self.kind == "texts" else records
        return [record.group for record in grouped]


def _without(records: list[Sentence], numbers: set[int]) -> list[Sentence]:
    return [record for number, record in enumerate(records) if number not in numbers]


def _further_tags(task: Task, leaks: set[int], words: Words) -> Tags:
    """Read the tags that another column gives the same words."""
    records = _without(tasks.read_records(task, "words", Notes()), leaks)
    if [word for record in records for word in record.words] != words.word:
        files = (str(x.path) for source in task.all_sources for x in source.listed or ())
        raise InputError(
            f"{', '.join(files)}: the label set {task.labels!r} is not for the same words as the "
            "task's own. Give it a task of its own, and take it out of `align_with`."
        )
    return [tag for record in records for tag in record.tags]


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
    # Tasks with the same words share a table, which may so be another task's.
    excerpt = replace(text.excerpt, task=divided.sample, split="train", tags=None)
    shard_words = context.compute.shard_words
    table = corpora.table(replace(excerpt, budget=budget))
    words = table.words or 0
    count = max(1, math.ceil(words / shard_words))
    shards: list[ShardText] = [
        SampleShard(fingerprint(table.name, number, count), words // count, table, number, count)
        for number in range(count)
    ]
    # The rest begins where the whole sample ends, so its sentences' numbers follow all of those.
    sampled = corpora.table(replace(excerpt, budget=None)).words or 0
    if packs := divided.packed(use, budget and max(0, budget - sampled), shard_words, context):
        kind = tasks.task_kind(excerpt.task)
        held_out = HeldOutTexts.plan(excerpt, divided.key, corpora)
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
    key = fingerprint(common, [each.key for each in in_reading_order(blocks)])
    own = replace(excerpt, task=excerpt.task.with_files(files_of(blocks)), budget=None)
    return BlockShard(key, words_of(blocks), own, kind, held_out)
