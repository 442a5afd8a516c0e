"""Fine-tune a tagger or a classifier, and score it on the test split."""

import logging

import numpy as np

from conceptgrid.corpus.selection import within_budget
from conceptgrid.corpus.stored import read_words
from conceptgrid.corpus.word_table import Words
from conceptgrid.errors import InputError
from conceptgrid.plan.taggers import ScoreTagger, Tune
from conceptgrid.store.atomic import resumable, write_json
from conceptgrid.store.formats import TAGGER_FILE, stamp
from conceptgrid.tuning.tagger import Tagger
from conceptgrid.tuning.texts import TextTagger
from conceptgrid.tuning.training import tune

log = logging.getLogger(__name__)


def tune_tagger(job: Tune) -> None:
    train, validation = read_words(job.train.output), read_words(job.validation.output)
    if not any(validation.tag or ()):
        train, validation = _hold_out(train, job.settings.seed)
    job.base.require_unchanged()
    base = job.base.source
    log.info(f"Tuning {base.name} on {len(train):,} words")
    with resumable(job.output) as folder:
        record = tune(base, train, validation, job.settings, folder, _kind(job))
        provenance = {
            "model": base.name,
            "commit": base.commit,
            "settings": job.settings.model_dump(),
        }
        write_json(folder / TAGGER_FILE, stamp("tagger") | provenance | record)


def score_tagger(job: ScoreTagger) -> None:
    write_json(job.output, _kind(job).saved(job.tagger.source).score(read_words(job.test.output)))


def _kind(job: Tune | ScoreTagger) -> type[Tagger]:
    return TextTagger if job.whole_texts else Tagger


def _hold_out(words: Words, seed: int) -> tuple[Words, Words]:
    """For a task without a validation split: a tenth of the training words stands in for it."""
    longest = int(np.diff(words.bounds).max())
    held = within_budget(words.sentence, max(len(words) // 10, longest), seed)
    train, validation = words.take(np.setdiff1d(np.arange(len(words)), held)), words.take(held)
    if not any(train.tag or ()) or not any(validation.tag or ()):
        raise InputError(
            "Too few labelled sentences to hold some out for validation. Give a validation split."
        )
    log.info(f"No validation split: {len(validation):,} training words are held out as one")
    return train, validation
