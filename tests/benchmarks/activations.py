"""Real text and real activations for the benchmarks."""

from functools import cache
from pathlib import Path

import numpy as np

from conceptgrid.config.tasks import Task
from conceptgrid.corpus import tasks
from conceptgrid.fingerprint import slug
from conceptgrid.plan.corpora import Excerpt
from conceptgrid.store.atomic import atomic

CACHE = Path(__file__).parents[2] / "results" / ".bench"
EWT = Task(data="ud-english-ewt", labels="xpos")


@cache
def corpus(words):
    """A seeded sample of whole sentences from EWT's train split, with at most this many words."""
    tasks.fetch(EWT)
    return Excerpt(EWT, seed=0, budget=words, tags="own").take(tasks.read_sentences(EWT, 0))


def vectors(model, layer, words):
    """Exactly `words` vectors of one layer, with their words and tags. Kept on disk once made."""
    sample = corpus(words + 200)
    path = CACHE / f"{slug(model)}-{layer}-{words}.npy"
    if not path.exists():
        from conceptgrid import word_vectors

        found = word_vectors(model, sample.by_sentence(sample.word), [layer])[layer]
        with atomic(path) as scratch:
            np.save(scratch, found[:words])
    return np.load(path), sample.word[:words], sample.tag[:words]
