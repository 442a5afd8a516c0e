"""Jobs that write a split of a task as a table of words.

The data is read while planning. That finds bad input before any job starts, and lets a table be
named by its words rather than by its task or file, so tasks that share a text share its vectors.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conceptgrid.concepts.config import Frequency, Phrases
from conceptgrid.corpus import tasks, text_words
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.derived import DERIVED
from conceptgrid.corpus.phrases import select_units
from conceptgrid.corpus.records import Sentence, Split, Splits
from conceptgrid.corpus.selection import within_budget
from conceptgrid.corpus.word_table import Words
from conceptgrid.engine.cost import Cost, table_work
from conceptgrid.engine.job import Job, Stage
from conceptgrid.fingerprint import file_digest, fingerprint
from conceptgrid.plan.context import Context, NotAtHand

TEXT_LABELS, CLASSES = "text labels", "classes"
_READERS: dict[str | None, Callable[[Task, int], Splits[Sentence]]] = {
    TEXT_LABELS: text_words.with_text_labels,
    CLASSES: text_words.for_classifying,
}


@dataclass(frozen=True)
class Excerpt:
    """Some of a task's words."""

    task: Task
    seed: int
    split: Split = "train"
    budget: int | None = None
    tags: str | None = None
    """None for no tags, "own" for the task's, or the name of a derived label set. For labelled
    texts: TEXT_LABELS to align with, or CLASSES to tune on."""
    only: Path | None = None
    """A table of some of these words, such as those that have imported vectors."""

    @property
    def reader(self) -> Callable[[Task, int], Splits[Sentence]]:
        return _READERS.get(self.tags, tasks.read_sentences)

    def take(self, splits: Splits[Sentence]) -> Words:
        sentences = getattr(splits, self.split)
        if self.tags in DERIVED:
            sentences = [Sentence(s.words, tuple(DERIVED[self.tags](s.words))) for s in sentences]
        words = Words.of(sentences, tagged=self.tags is not None)
        if self.only is not None:
            from conceptgrid.corpus.stored import read_words  # Other plans do without Arrow.

            words = words.take(words.rows_of(read_words(self.only)))
        return words.take(within_budget(words.sentence, self.budget, self.seed))


@dataclass(frozen=True)
class Corpus(Job):
    OUTPUT = "results/corpora/{job}.parquet"

    excerpt: Excerpt
    words: int | None
    """None only in a dry run, for data that is not at hand."""
    tags: int | None
    """How many distinct tags it has."""

    @property
    def cost(self) -> Cost:
        return table_work(self.words)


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

    def take(self, words: Words) -> Words:
        return select_units(words, self.budget, self.frequency, self.seed, self.phrases)


class Corpora(Stage[Corpus]):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._fingerprints: dict[str, str] = {}
        self._last_read: tuple[Any, Splits[Sentence]] | None = None

    def plan(
        self,
        task: Task,
        split: Split = "train",
        budget: int | None = None,
        tags: str | None = None,
        only: Path | None = None,
    ) -> Corpus:
        excerpt = Excerpt(task, self._context.config.data_seed, split, budget, tags, only)

        def survey(words: Words) -> list[Any]:
            return [words.fingerprint(), len(words), len(set(words.tag or ()) - {None})]

        name, words, distinct = self._survey(excerpt, "corpus", survey, unknown=2)
        return self.add(Corpus(name, excerpt, words, distinct))

    def select(
        self, corpus: Corpus, budget: int | None, frequency: Frequency, phrases: Phrases | None
    ) -> Selection:
        seed, settings = corpus.excerpt.seed, phrases and phrases.model_dump()

        def survey(words: Words) -> list[Any]:
            units = select_units(words, budget, frequency, seed, phrases)
            # Alignment and the explorer list the whole corpus's phrases, so the settings count.
            more = [] if units.length is None else [units.length.tolist(), settings]
            return [fingerprint(words.rows_of(units).tolist(), *more), len(units)]

        question = ("selection", budget, frequency.model_dump(), settings)
        rows, words = self._survey(corpus.excerpt, question, survey, unknown=1)
        return Selection(budget, frequency, seed, words, rows, phrases)

    def count_sentences(self, task: Task, split: Split, tags: str | None) -> int | None:
        excerpt = Excerpt(task, self._context.config.data_seed, split, tags=tags)
        return self._survey(excerpt, "sentences", lambda w: ["", len(w.bounds) - 1], unknown=1)[1]

    def _survey(
        self, excerpt: Excerpt, question: Any, answer: Callable[[Words], list[Any]], unknown: int
    ) -> list[Any]:
        """A fingerprint and some counts; without the data, a stand-in and `unknown` Nones."""
        settings = excerpt.task.model_dump_json()
        if settings not in self._fingerprints:
            self._fingerprints[settings] = tasks.data_fingerprint(excerpt.task)
        data = self._fingerprints[settings]
        which = (excerpt.seed, excerpt.split, excerpt.budget, excerpt.tags)
        only = excerpt.only and file_digest(excerpt.only)
        key = (Corpus.VERSION, data, which, only, question)
        try:
            return self._context.memo.get(key, lambda: answer(self._read(excerpt, data)))
        except NotAtHand:
            return [fingerprint(key), *[None] * unknown]

    def _read(self, excerpt: Excerpt, data: str) -> Words:
        if self._last_read is None or self._last_read[0] != (data, excerpt.reader):
            if not self._context.has_data(excerpt.task):
                raise NotAtHand
            self._last_read = (data, excerpt.reader), excerpt.reader(excerpt.task, excerpt.seed)
        return excerpt.take(self._last_read[1])
