"""The job that stores the tags of a shard's words.

They are apart from the codes, so that another label set does not run the model again.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pyarrow as pa

from conceptgrid.corpus import tasks, texts
from conceptgrid.corpus.jobs import GROUPS, SOURCES, TEXT_LABELS, Corpora, Corpus, Excerpt
from conceptgrid.corpus.streaming.shards import ShardText
from conceptgrid.engine.cost import Cost, table_work
from conceptgrid.engine.job import Job, Stage
from conceptgrid.fingerprint import fingerprint
from conceptgrid.store.parquet import read_columns, write_columns

_FORMAT = "shard tags"


def column_of(excerpt: Excerpt) -> str:
    """Return what a shard's table of tags calls the kind of tags that the excerpt has."""
    if excerpt.tags in (GROUPS, SOURCES):
        return excerpt.tags
    return fingerprint(excerpt.tags, tasks.reading_settings(excerpt.task))


def read_tags(path: Path, column: str) -> pa.ChunkedArray:
    """Read the (words,) tags of one kind. A word without one has null."""
    return read_columns(path, _FORMAT, column)[0][column]


@dataclass(frozen=True)
class ShardTags(Job):
    """Writes a table with a row for each word of a shard, and a column for each kind of tags."""

    RULE, OUTPUT = "shard_tags", "index/tags/{name}.parquet"
    KIND, STAGE, LIGHT = "tags", Stage.READING, True

    text: ShardText
    tables: tuple[Corpus, ...]
    """The words of the sample's train split, with each kind of tags."""
    one_of: tuple[str, ...]
    """The words that the task's `one_of` stands for in the sample."""

    @classmethod
    def plan(
        cls, shards: Sequence[ShardText], excerpts: Sequence[Excerpt], corpora: Corpora
    ) -> tuple[Self, ...]:
        """Plan a job for each shard. `excerpts` are the sample's train split with its tags."""
        tables, one_of = {column_of(each): corpora.table(each) for each in excerpts}, []
        for each in excerpts:
            if each.tags == TEXT_LABELS and each.task.one_of:
                one_of = _chosen_words(each, corpora)
        common = fingerprint(cls.VERSION, sorted((k, x.name) for k, x in tables.items()), one_of)
        settings = (tuple(tables.values()), tuple(one_of))
        return tuple(cls(fingerprint(common, each.key), each, *settings) for each in shards)

    @property
    def needs(self) -> list[Job]:
        return [*self.text.needs, *self.tables]

    @property
    def cost(self) -> Cost:
        return table_work(self.text.size)

    @property
    def stored(self) -> float:
        return 0.5 * self.text.size * len(self.tables)

    def run(self) -> None:
        found = zip(self.tables, self.text.tags(self.tables, self.one_of), strict=True)
        columns = {column_of(table.excerpt): pa.array(tags, pa.string()) for table, tags in found}
        write_columns(self.output, _FORMAT, columns)


def _chosen_words(excerpt: Excerpt, corpora: Corpora) -> list[str]:
    task = excerpt.task
    return corpora.ask(task, excerpt.reader, "one_of", lambda _: texts.chosen_words(task))[1] or []
