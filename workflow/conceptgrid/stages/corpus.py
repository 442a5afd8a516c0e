"""Write some of a task's words as a table."""

import logging

from conceptgrid.corpus import tasks
from conceptgrid.corpus.jobs import Corpus
from conceptgrid.corpus.stored import write_words
from conceptgrid.corpus.texts import describe
from conceptgrid.errors import InputError

log = logging.getLogger(__name__)


def write_corpus(job: Corpus) -> None:
    excerpt = job.excerpt
    tasks.fetch(excerpt.task)
    splits = excerpt.reader(excerpt.task, excerpt.seed)
    words = excerpt.take(splits)
    if words.fingerprint() != job.name:
        raise InputError(
            f"The data in {describe(excerpt.task)} changed after this run was planned. "
            "Run again; if this persists, remove results/.memo."
        )
    if excerpt.tags is None and splits.notes:  # Once for a text, not for each of its label sets.
        counts = "; ".join(f"{reason}: {count:,}" for reason, count in splits.notes.items())
        log.info(f"While reading {describe(excerpt.task)}: {counts}")
    write_words(job.output, words)
