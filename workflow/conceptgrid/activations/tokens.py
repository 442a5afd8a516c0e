"""The job that turns a table of words into one of a model's tokens."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from conceptgrid.corpus.config import Task
from conceptgrid.corpus.jobs import Corpora, Corpus
from conceptgrid.corpus.records import Split
from conceptgrid.corpus.words.selection import within_budget
from conceptgrid.corpus.words.stored import read_words, write_words
from conceptgrid.engine.cost import WITH_TORCH, Cost, pieces_in, word_bytes
from conceptgrid.engine.job import MODELS, Job, Stage
from conceptgrid.fingerprint import fingerprint
from conceptgrid.models.planned import PlannedModel


@dataclass(frozen=True)
class Tokens(Corpus):
    """A table of tokens stands wherever one of words does. Planning only estimates its size."""

    RULE, OUTPUT = "tokens", "corpora/tokens/{name}.parquet"
    KIND, STAGE, LIGHT = "words", Stage.READING, True
    IMPORTS = MODELS

    model: PlannedModel = field(kw_only=True)
    whole: Corpus = field(kw_only=True)
    """The words of the whole split, so that a token's position does not depend on the budget."""
    together: int = field(kw_only=True)

    @classmethod
    def plan(cls, model: PlannedModel, words: Corpus, corpora: Corpora) -> Self:
        """Plan the tokens of some words. Their budget then counts tokens."""
        excerpt, templates = words.excerpt, model.template_parts(words.forms, windowed=False)
        whole = corpora.table(replace(excerpt, budget=None))
        together = corpora.together(excerpt.task)
        sample = (excerpt.budget, excerpt.seed, together) if excerpt.budget else None
        key = fingerprint(cls.RULE, cls.VERSION, model.fingerprint, templates, whole.name, sample)
        count = words.words and int(min(pieces_in(words.words), excerpt.budget or np.inf))
        facts = (excerpt, count, words.tags, words.forms, words.longest)
        return cls(f"{model.slug}-{key}", *facts, model=model, whole=whole, together=together)

    def alike(
        self,
        corpora: Corpora,
        split: Split = "train",
        budget: int | None = None,
        tags: str | None = None,
        task: Task | None = None,
    ) -> Corpus:
        return self.plan(self.model, super().alike(corpora, split, budget, tags, task), corpora)

    @property
    def needs(self) -> list[Job]:
        return [self.whole, *self.model.needs]

    @property
    def cost(self) -> Cost:
        held = word_bytes(self.whole.words) + 2 * word_bytes(self.words)
        return Cost(WITH_TORCH + held, flops=500 * held, parallel=False)

    def run(self) -> None:
        from conceptgrid.models.loading.checkpoints import load_splitter
        from conceptgrid.models.text.rows import RowEncoder

        self.model.require_unchanged("templates")
        sample = (self.excerpt.budget, self.excerpt.seed, self.together)
        words = read_words(self.whole.output)
        taken = np.isin(words.sentence, words.sentence[within_budget(words, *sample)])
        encoder = RowEncoder(load_splitter(self.model.source))
        tokens = encoder.tokens(words.take(np.flatnonzero(taken)))
        write_words(self.output, tokens.take(within_budget(tokens, *sample)))
