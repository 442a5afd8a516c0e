"""Which of a task's words have a tag, and which share a group."""

from dataclasses import dataclass, field, replace

import numpy as np

from conceptgrid.corpus import tasks
from conceptgrid.corpus.jobs import GROUPS, TEXT_LABELS, Corpora, Corpus, Selection
from conceptgrid.corpus.records import Sentence, Split, Splits
from conceptgrid.corpus.words.stored import read_words
from conceptgrid.corpus.words.table import Words
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import fingerprint


@dataclass(frozen=True)
class TaggedSelection(Selection):
    """Those rows of a selection that have a tag."""

    tags: Corpus = field(kw_only=True)

    def take(self, words: Words) -> Words:
        tagged = read_words(self.tags.output)
        units = super().take(tagged.take(tagged.rows_of(words)))
        return replace(units.take(_having_tags(units)), tag=None)


def tables_read(selection: Selection) -> list[Corpus]:
    """Return the tables that a job needs beside its words in order to take this selection."""
    return [selection.tags] if isinstance(selection, TaggedSelection) else []


def only_tagged(task_name: str, text: Corpus, selection: Selection, corpora: Corpora) -> Selection:
    """Return the selection without the words that lack the task's own tag."""
    task = corpora.tasks[task_name]
    own = {"words": "own", "texts": TEXT_LABELS}.get(tasks.task_kind(task))
    if own is None:
        raise InputError(
            f"concepts.tagged_only: task {task_name!r} has no tags. Remove the key, or leave the "
            "task out of `concepts.tasks`."
        )
    excerpt = replace(text.excerpt, tags=own)

    def survey(splits: Splits[Sentence]) -> tuple[str, int]:
        kept = _having_tags(selection.take(excerpt.take(splits)))
        return fingerprint(selection.fingerprint, kept.tolist()), len(kept)

    question = ("tagged rows", text.name, selection.fingerprint)
    key, found = corpora.ask(task, excerpt.reader, question, survey)
    rows, count = found or (key, None)
    if count is not None and count == selection.words:
        return selection
    narrowed = replace(selection, fingerprint=rows, words=count)
    return TaggedSelection(**vars(narrowed), tags=text.alike(corpora, tags=own))


def count_tagged(text: Corpus, tags: Corpus, corpora: Corpora) -> int | None:
    """Count the text's words that have a tag. A dry run without the data gives None."""
    excerpt = replace(text.excerpt, task=tags.excerpt.task, tags=tags.excerpt.tags)
    return corpora.ask(
        excerpt.task,
        excerpt.reader,
        ("tagged words", text.name, tags.name),
        lambda splits: len(_having_tags(excerpt.take(splits))),
    )[1]


def plan_groups(
    text: Corpus, corpora: Corpora, split: Split = "train", budget: int | None = None
) -> Corpus | None:
    """Plan the table of the words tagged with their groups, or return None if they have none."""
    groups = text.alike(corpora, split, budget, GROUPS)
    return groups if groups.tags else None


def read_groups(groups: Corpus | None) -> Words | None:
    return read_words(groups.output) if groups else None


def _having_tags(words: Words) -> np.ndarray:
    return np.flatnonzero([tag is not None for tag in words.tag or ()])
