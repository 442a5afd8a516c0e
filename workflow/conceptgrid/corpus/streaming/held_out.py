"""Keeps the streamed rest of a corpus apart from the held-out splits of its sample."""

from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from conceptgrid.corpus import passages, tasks
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.content import Presplit, as_json, from_json
from conceptgrid.corpus.jobs import READERS_VERSION, Corpora, Excerpt
from conceptgrid.corpus.records import Notes, Sentence
from conceptgrid.corpus.splits.copies import QUOTED
from conceptgrid.corpus.splits.families import Families
from conceptgrid.engine.cost import Cost, table_work
from conceptgrid.engine.job import Job, Stage
from conceptgrid.fingerprint import fingerprint
from conceptgrid.store.parquet import read_columns, write_columns

LEFT_OUT = "texts with a near copy, prompt or group in a held-out split"


@dataclass(frozen=True)
class HeldOutTexts(Job):
    """Stores the texts and groups of the validation and test splits, for every shard to avoid."""

    RULE, OUTPUT = "held_out_texts", "index/held-out/{name}.parquet"
    KIND, STAGE, LIGHT = "held_out", Stage.READING, True

    task: Task
    seed: int
    words: int | None
    """The words of the sample's train split, for estimates."""

    @classmethod
    def plan(cls, excerpt: Excerpt, corpora: Corpora) -> Self | None:
        """Return None if nothing is held out."""
        task = excerpt.task
        if task.split == "all":
            return None
        key = fingerprint(
            cls.VERSION, READERS_VERSION, corpora.data_fingerprint(task), excerpt.seed
        )
        return cls(key, task, excerpt.seed, corpora.plan(task, roles=excerpt.roles).words)

    @property
    def cost(self) -> Cost:
        return table_work(self.words)

    def run(self) -> None:
        splits = tasks.read_sentences(self.task, self.seed)
        held = {
            sentence.words
            for record in (*splits.validation, *splits.test)
            for sentence in passages.sentences_in(record)
        }
        # The splits' own records have their families in place of the groups that the files give.
        records = tasks.read_records(self.task, tasks.task_kind(self.task), Notes())
        records = [each for each in records if each.words in held]
        columns = {
            "content": pa.array([as_json(each.content) for each in records], pa.large_string()),
            "group": pa.array([each.group for each in records], pa.string()),
        }
        write_columns(self.output, "held-out texts", columns)

    def without_copies(self, records: list[Sentence], notes: Notes) -> list[Sentence]:
        """Leave out the records that would have had to stay with a held-out one."""
        table, _ = read_columns(self.output, "held-out texts")
        held = [*map(_record, table["content"].to_pylist(), table["group"].to_pylist())]
        compared = [number for number, each in enumerate(records) if not _is_stock_phrase(each)]
        families = Families(self.task, [*(records[number] for number in compared), *held])
        leaking = families.leaking([0] * len(compared) + [1] * len(held))
        copies = {number for number, leaks in zip(compared, leaking, strict=False) if leaks}
        notes[LEFT_OUT] += len(copies)
        return [each for number, each in enumerate(records) if number not in copies]


def _record(stored: str, group: str | None) -> Sentence:
    content = from_json(stored)
    assert not isinstance(content, Presplit)
    if isinstance(content, str):
        return Sentence((), (), content, group=group)
    return Sentence((), (), whole=content, group=group)


def _is_stock_phrase(record: Sentence) -> bool:
    """Say whether it is a short sentence of a document, such as "Yes." Any split may have it."""
    is_inside = record.within is not None and record.within.passage != record.content
    return is_inside and sum(word[:1].isalnum() for word in record.words) < QUOTED
