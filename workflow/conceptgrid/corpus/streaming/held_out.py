"""Keeps the streamed rest of a corpus apart from the held-out splits of its sample."""

from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from conceptgrid.corpus import passages, tasks
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.content import Presplit, as_json, from_json
from conceptgrid.corpus.jobs import READERS_VERSION, Corpora, Excerpt
from conceptgrid.corpus.records import Notes, Sentence
from conceptgrid.corpus.sources import parts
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
    def plan(cls, excerpt: Excerpt, sample_key: str, corpora: Corpora) -> Self | None:
        """Return None if nothing is held out."""
        task = excerpt.task
        if task.split == "all":
            return None
        # The blocks settle which texts the sample has, and its train split which are held out.
        train, settings = corpora.plan(task, roles=excerpt.roles), tasks.reading_settings(task)
        key = fingerprint(
            cls.VERSION, READERS_VERSION, settings, sample_key, train.name, excerpt.seed
        )
        return cls(key, task, excerpt.seed, train.words)

    @property
    def cost(self) -> Cost:
        return table_work(self.words)

    def run(self) -> None:
        splits, kind = tasks.read_sentences(self.task, self.seed), tasks.task_kind(self.task)
        held = {place for each in (*splits.validation, *splits.test) for place in _places(each)}
        # The splits' own records have their families in place of the groups that the files give.
        records = tasks.read_records(self.task, kind, Notes())
        records = [each for each in records if not held.isdisjoint(_places(each))]
        # A tagged sentence that both splits have does not hold out the group that it has in train.
        trained = {each.group for each in splits.train}
        groups = [None if each.group in trained else each.group for each in records]
        columns = {
            "content": pa.array([as_json(each.content) for each in records], pa.large_string()),
            "group": pa.array(groups, pa.string()),
        }
        given = any(x.split != "train" for source in self.task.all_sources for x in parts(source))
        about = {"keeps_short": given and kind == "words"}
        write_columns(self.output, "held-out texts", columns, about)

    def find_leaks(self, records: list[Sentence]) -> set[int]:
        """Return the numbers of the records that would have had to stay with a held-out one.

        Any split may have a short sentence such as "Thanks.", if it is part of a document, or of a
        tagged corpus that comes with its splits.
        """
        table, about = read_columns(self.output, "held-out texts")
        if not len(table):
            return set()
        held, groups = map(_record, table["content"].to_pylist()), set(table["group"].to_pylist())
        compared = [
            number
            for number, each in enumerate(records)
            if not ((about["keeps_short"] or _is_in_document(each)) and _is_short(each))
        ]
        families = Families(self.task, [*(records[number] for number in compared), *held])
        leaking = families.leaking([0] * len(compared) + [1] * len(table))
        copies = {number for number, leaks in zip(compared, leaking, strict=False) if leaks}
        return copies | {n for n, each in enumerate(records) if each.group and each.group in groups}


def _places(record: Sentence) -> list[tuple[tuple[str, ...], int]]:
    """Return what tells each of its sentences from the same words in another passage."""
    return [(each.words, hash(each.within)) for each in passages.sentences_in(record)]


def _record(stored: str) -> Sentence:
    content = from_json(stored)
    assert not isinstance(content, Presplit)
    if isinstance(content, str):
        return Sentence((), (), content)
    return Sentence((), (), whole=content)


def _is_in_document(record: Sentence) -> bool:
    return record.within is not None and record.within.passage != record.content


def _is_short(record: Sentence) -> bool:
    return sum(word[:1].isalnum() for word in record.words) < QUOTED
