"""Jobs that write a split of a task as a table of words.

The data is read while planning. That finds bad input before any job starts, and lets a table be
named by its words rather than by its task or file, so tasks that share a text share its vectors.
"""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from conceptgrid.corpus import tasks, text_words
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.content import form_of, spelled
from conceptgrid.corpus.passages import with_roles
from conceptgrid.corpus.records import Sentence, Split, Splits
from conceptgrid.corpus.texts import describe
from conceptgrid.corpus.words.derived import DERIVED, with_derived_tags
from conceptgrid.corpus.words.filters import Frequency, Phrases
from conceptgrid.corpus.words.phrases import select_units
from conceptgrid.corpus.words.selection import seeded_part, within_budget
from conceptgrid.corpus.words.stored import read_words, write_words
from conceptgrid.corpus.words.table import Words
from conceptgrid.engine.context import Context
from conceptgrid.engine.cost import Cost, table_work
from conceptgrid.engine.job import Job, Stage
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import file_digest, fingerprint

log = logging.getLogger(__name__)

# Raise it when a change to a reader changes what it gives.
READERS_VERSION = 7
TEXT_LABELS, CLASSES, SOURCES, GROUPS = "text labels", "classes", "source names", "group names"
TAGS = "tags to tune on"
_WORD_BYTES = 8
_READERS: dict[str | None, Callable[[Task, int], Splits[Sentence]]] = {
    TEXT_LABELS: text_words.with_text_labels,
    CLASSES: text_words.for_classifying,
    TAGS: text_words.for_tagging,
}


class _NotAtHand(Exception):
    """A dry run lacks the data for something that it would count."""


@dataclass(frozen=True)
class Excerpt:
    """Some of a task's words."""

    task: Task
    seed: int
    split: Split = "train"
    budget: int | None = None
    tags: str | None = None
    """None for no tags, "own" for the task's, TAGS to tune on those, SOURCES, GROUPS, or the name
    of a derived label set. For labelled texts: TEXT_LABELS to align with, or CLASSES to tune on."""
    only: Path | None = None
    """A table of some of these words, such as those that have imported vectors."""
    roles: tuple[str, ...] | None = None
    """The turns of conversations whose words are taken. Default: the part that probes read."""
    imported: bool = False
    """Whether another tool read the words. They then stay in sentences, and have no passages."""

    @property
    def reader(self) -> Callable[[Task, int], Splits[Sentence]]:
        return _READERS.get(self.tags, _without_sections if self.imported else tasks.read_sentences)

    def take(self, splits: Splits[Sentence]) -> Words:
        sentences = getattr(splits, self.split)
        if self.roles:
            sentences = [with_roles(sentence, self.roles) for sentence in sentences]
        if self.tags == SOURCES:
            sentences = [replace(s, tags=(s.source,) * len(s.words)) for s in sentences]
        elif self.tags == GROUPS:
            # A sentence and its translations are a group too.
            together = splits.together
            runs = (str(n // together) if together > 1 else None for n in range(len(sentences)))
            sentences = [
                replace(s, tags=(s.group or run,) * len(s.words))
                for s, run in zip(sentences, runs, strict=True)
            ]
        place = (self.split, self.roles)
        words = Words.of(sentences, self.tags is not None, splits.spans.get(place))
        splits.spans[place] = words.spans
        if self.imported:
            words = words.without_passages()
        if self.tags in DERIVED:
            words = with_derived_tags(words, self.tags)
        if self.only is not None:
            words = words.take(words.rows_of(read_words(self.only)))
        return words.take(within_budget(words, self.budget, self.seed, splits.together))


def _without_sections(task: Task, seed: int) -> Splits[Sentence]:
    return tasks.read_sentences(task, seed, sections=False)


@dataclass(frozen=True)
class Corpus(Job):
    """Writes some of a task's words as a table, with a row for each."""

    RULE, OUTPUT = "corpus", "corpora/{name}.parquet"
    KIND, STAGE, LIGHT = "words", Stage.READING, True

    excerpt: Excerpt
    words: int | None
    """None only in a dry run, for data that is not at hand."""
    tags: int | None
    """How many distinct tags it has."""
    forms: tuple[str, ...] = ()
    """The forms of its passages. Sentences that came as words have none."""
    longest: int = 0
    """The characters of its longest passage, for estimates."""

    def alike(
        self,
        corpora: "Corpora",
        split: Split = "train",
        budget: int | None = None,
        tags: str | None = None,
        task: Task | None = None,
    ) -> "Corpus":
        """Plan another table of its task, or of `task`, that has the same kind of rows."""
        own = replace(self.excerpt, task=task or self.excerpt.task, only=None)
        return corpora.table(replace(own, split=split, budget=budget, tags=tags))

    @property
    def cost(self) -> Cost:
        return table_work(self.words)

    @property
    def stored(self) -> float:
        return super().stored + _WORD_BYTES * (self.words or 0)

    def run(self) -> None:
        task = self.excerpt.task
        tasks.fetch(task)
        splits = self.excerpt.reader(task, self.excerpt.seed)
        words = self.excerpt.take(splits)
        if words.fingerprint() != self.name:
            raise InputError(
                f"The data in {describe(task)} changed after this run was planned. "
                "Run again; if this persists, remove results/.memo."
            )
        if self.excerpt.tags is None and splits.notes:  # Once for a text, not for each label set.
            counts = "; ".join(f"{reason}: {count:,}" for reason, count in splits.notes.items())
            log.info(f"While reading {describe(task)}: {counts}")
        write_words(self.output, words)


@dataclass(frozen=True)
class Selection:
    """The rows of a corpus that are clustered."""

    budget: int | None
    frequency: Frequency
    seed: int
    words: int | None
    """Phrases included."""
    fingerprint: str
    phrases: Phrases | None = None
    together: int = 1
    is_part: bool = False
    """Whether only a seeded part of these rows is taken."""

    def take(self, words: Words) -> Words:
        settings = (self.budget, self.frequency, self.seed, self.phrases, self.together)
        units = select_units(words, *settings)
        return units.take(seeded_part(len(units), self.seed)) if self.is_part else units


class Corpora:
    """The config's tasks, as planning knows them."""

    def __init__(self, context: Context, named: Mapping[str, Task]) -> None:
        self._context, self.tasks = context, named
        self._fingerprints: dict[str, str] = {}
        self._last_read: tuple[Any, Any] | None = None
        self._unanswered: set[str] = set()

    def plan(
        self,
        task: Task,
        split: Split = "train",
        budget: int | None = None,
        tags: str | None = None,
        roles: tuple[str, ...] | None = None,
    ) -> Corpus:
        return self.table(Excerpt(task, self._context.data_seed, split, budget, tags, roles=roles))

    def imported(self, task: Task, only: Path | None = None) -> Corpus:
        """Plan the train split as another tool has read it, or `only` some of its words."""
        return self.table(Excerpt(task, self._context.data_seed, only=only, imported=True))

    def table(self, excerpt: Excerpt) -> Corpus:
        def survey(words: Words) -> list[Any]:
            passages = words.spans.passages.values() if words.spans else ()
            tags, forms = set(words.tag or ()) - {None}, sorted(set(map(form_of, passages)))
            longest = max((len(spelled(each)) for each in passages), default=0)
            return [words.fingerprint(), len(words), len(tags), forms, longest]

        name, words, distinct, forms, longest = self._survey(excerpt, "corpus", survey, unknown=4)
        return Corpus(name, excerpt, words, distinct, tuple(forms or ()), longest or 0)

    def select(
        self, corpus: Corpus, budget: int | None, frequency: Frequency, phrases: Phrases | None
    ) -> Selection:
        seed, settings = corpus.excerpt.seed, phrases and phrases.model_dump()
        together = self.together(corpus.excerpt.task)

        def survey(words: Words) -> list[Any]:
            units = select_units(words, budget, frequency, seed, phrases, together)
            # Alignment and the explorer list the whole corpus's phrases, so the settings count.
            more = [] if units.length is None else [units.length.tolist(), settings]
            return [fingerprint(words.rows_of(units).tolist(), *more), len(units)]

        question = ("selection", budget, frequency.model_dump(), settings)
        rows, words = self._survey(corpus.excerpt, question, survey, unknown=1)
        return Selection(budget, frequency, seed, words, rows, phrases, together)

    def together(self, task: Task) -> int:
        """Return how many consecutive sentences are one sentence's translations."""
        if not task.source_names:
            return 1
        return self.ask(task, tasks.read_sentences, "pairs", lambda s: s.together)[1] or 1

    def count_sentences(self, task: Task, split: Split, tags: str | None) -> int | None:
        excerpt = Excerpt(task, self._context.data_seed, split, tags=tags)
        return self._survey(excerpt, "sentences", lambda w: ["", len(w.bounds) - 1], unknown=1)[1]

    def data_fingerprint(self, task: Task) -> str:
        listed = [source.listed for source in task.all_sources]
        settings = f"{task.model_dump_json()} {hash(tuple(listed))}"
        if settings not in self._fingerprints:
            self._fingerprints[settings] = tasks.data_fingerprint(task)
            # Planning may know a data set from its memo alone, and jobs still need the files.
            self._context.downloads[settings] = partial(tasks.fetch, task)
        return self._fingerprints[settings]

    def ask(
        self,
        task: Task,
        reader: Callable[[Task, int], Splits[Any]],
        question: Any,
        answer: Callable[[Splits[Any]], Any],
    ) -> tuple[str, Any]:
        """Return the question's fingerprint and its JSON answer, which is None without the data."""
        context, data = self._context, self.data_fingerprint(task)

        def find() -> list[Any]:
            if self._last_read is None or self._last_read[0] != (data, reader):
                if context.real:
                    tasks.fetch(task)
                if not tasks.is_available(task):
                    raise _NotAtHand
                self._last_read = (data, reader), reader(task, context.data_seed)
            return [answer(self._last_read[1]), self._last_read[1].warnings]

        key = fingerprint(READERS_VERSION, data, context.data_seed, question)
        if key in self._unanswered:
            return key, None
        try:
            found, warnings = context.memo.get(key, find)
        except _NotAtHand:
            self._unanswered.add(key)  # Or every cell of a grid would look for the files again.
            return key, None
        name = next((name for name, each in self.tasks.items() if each is task), None)
        context.warnings += ({"task": name, "warning": each} for each in warnings if name)
        return key, found

    def _survey(
        self, excerpt: Excerpt, question: Any, answer: Callable[[Words], list[Any]], unknown: int
    ) -> list[Any]:
        """Return a fingerprint and some counts.

        Without the data, they are a stand-in and `unknown` Nones.
        """
        only = excerpt.only and file_digest(excerpt.only)
        which: tuple[Any, ...] = (excerpt.split, excerpt.budget, excerpt.tags, only, question)
        which += (excerpt.roles, excerpt.imported)
        key, found = self.ask(
            excerpt.task, excerpt.reader, which, lambda s: answer(excerpt.take(s))
        )
        return found or [key, *[None] * unknown]
