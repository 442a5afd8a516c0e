"""Jobs that edit a model on held-out text. Each writes its rows of the table as one JSON file."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from conceptgrid.activations.jobs import Extract
from conceptgrid.activations.stored import open_layer
from conceptgrid.concepts.alignment.stored import read_tagged_words
from conceptgrid.concepts.profiles.jobs import Profile
from conceptgrid.concepts.tagged import read_groups
from conceptgrid.corpus.jobs import Corpus
from conceptgrid.corpus.words.stored import read_words
from conceptgrid.engine.cost import USUAL_WORDS, Cost, pieces_in, word_bytes
from conceptgrid.engine.job import MODELS, Job
from conceptgrid.store.atomic import write_json

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Intervention(Job):
    KEPT = True
    VERSION = 2
    IMPORTS = MODELS

    extraction: Extract
    layer: int
    text: Corpus
    """The held-out words, with the tags that a tuned head is to give."""
    held_groups: Corpus | None
    """The same words, tagged with their groups, where they have any."""

    @property
    def needs(self) -> list[Job]:
        texts = (job for job in (self.text, self.held_groups) if job)
        return [self.extraction, *self.extraction.model.needs, *texts]

    def passes(self, count: float) -> Cost:
        """Over the held-out words, from the layer up."""
        size, pieces = self.extraction.model.size, pieces_in(self.text.words)
        logits = 24 * 1024 * size.embeddings / size.width
        cost = size.forward(2 * pieces, held=logits + word_bytes(self.extraction.text.words))
        above = (size.depth - self.layer) * (size.block - size.idle) + size.embeddings / 2
        return replace(cost, flops=cost.flops + 2 * count * pieces * above)

    def evaluator(self, seed: int) -> Any:
        """None, with a warning, for a model that gives nothing to measure."""
        from conceptgrid.interventions.evaluator import EditEvaluator
        from conceptgrid.interventions.heads import load_with_head, unread_head

        model = self.extraction.model
        model.require_unchanged()
        if not (why := unread_head(model.source)) and (runtime := load_with_head(model.source)):
            groups = read_groups(self.held_groups)
            return EditEvaluator(runtime, read_words(self.text.output), self.layer, seed, groups)
        why = (
            why or "has no head for text alone, or its states cannot be edited. See docs/models.md."
        )
        log.warning(f"Warning: the effect of edits on this model is not measured, as it {why}")
        return None


@dataclass(frozen=True)
class Ablate(Intervention):
    RULE, OUTPUT = "ablate", "interventions/ablate/{name}.json"

    profile: Profile
    concepts: int
    seed: int

    @property
    def needs(self) -> list[Job]:
        return [*super().needs, self.profile, self.profile.clustering]

    @property
    def cost(self) -> Cost:
        return self.passes(self.concepts)

    def run(self) -> None:
        from conceptgrid.concepts.fitted import FittedConcepts
        from conceptgrid.interventions.directions import Geometry, largest_eligible

        found = FittedConcepts(
            self.profile.output, self.profile.clustering.output, self.profile.fit.store
        )
        geometry, rows = Geometry.of(found), []
        if not (eligible := largest_eligible(found, geometry)):
            log.warning("Warning: no concept has over 5 types, so none is edited. Lower K.")
        elif evaluator := self.evaluator(self.seed):
            rows = self.measure(evaluator, found, geometry, eligible)
        write_json(self.output, rows)

    def measure(self, evaluator: Any, found: Any, geometry: Any, eligible: dict) -> list[dict]:
        from conceptgrid.interventions.effects import ablate

        assigned = _assigned(found, evaluator)
        return ablate(evaluator, geometry, list(eligible)[: self.concepts], assigned, self.seed)


@dataclass(frozen=True)
class Steer(Ablate):
    RULE, OUTPUT = "steer", "interventions/steer/{name}.json"

    strength: float

    def measure(self, evaluator: Any, found: Any, geometry: Any, eligible: dict) -> list[dict]:
        from conceptgrid.interventions.effects import FEWEST_OTHERS, first_pieces, steer

        concepts = dict(list(eligible.items())[: max(self.concepts, FEWEST_OTHERS + 1)])
        outputs: list[Any]
        if evaluator.objective in ("tag", "label"):
            assigned = _assigned(found, evaluator)
            answers = evaluator.predictions()
            counts = (np.bincount(answers[assigned == concept]) for concept in concepts)
            outputs = [{int(each.argmax()): 1} if len(each) else {} for each in counts]
        else:
            outputs = [first_pieces(evaluator, words) for words in concepts.values()]
        return steer(evaluator, geometry, concepts, outputs, self.strength, self.seed)[
            : self.concepts
        ]


@dataclass(frozen=True)
class Erase(Intervention):
    RULE, OUTPUT = "erase", "interventions/erase/{name}.json"

    tags: Corpus
    held_tags: Corpus
    groups: Corpus | None
    seed: int

    @property
    def needs(self) -> list[Job]:
        tables = (self.extraction.text, self.tags, self.held_tags, self.groups)
        return [*super().needs, *(job for job in tables if job)]

    @property
    def cost(self) -> Cost:
        cost, width = self.passes(3), self.extraction.model.size.width
        work = (
            2
            * (self.extraction.text.words or USUAL_WORDS)
            * width
            * (6 * width + 60 * (self.tags.tags or 50))
        )
        return replace(
            cost, memory=cost.memory + 80 * width**2 + 200_000 * width, flops=cost.flops + work
        )

    def run(self) -> None:
        from conceptgrid.interventions.erasure import Sample, erase

        tagged, test = read_tagged_words(self.tags.output), read_words(self.held_tags.output)
        train = tagged.take(tagged.rows_of(read_words(self.extraction.text.output)))
        evaluator = self.evaluator(self.seed)
        runtime = evaluator.runtime if evaluator else self.extraction.model.load(self.layer)
        encoded = runtime.encode(test.by_sentence(test.word))
        (held,) = runtime.vectors(encoded, [self.layer], self.extraction.pooling).values()
        vectors = open_layer(self.extraction.output, self.layer)
        fitted = Sample(train, vectors, read_groups(self.groups))
        tried = Sample(test, held, read_groups(self.held_groups))
        write_json(self.output, erase(fitted, tried, evaluator, self.seed))


def _assigned(found: Any, evaluator: Any) -> Any:
    from conceptgrid.cluster.codes import strongest
    from conceptgrid.corpus.records import Sentence
    from conceptgrid.corpus.words.table import Words

    words = Words.of([Sentence(tuple(each), ()) for each in evaluator.sentences], tagged=False)
    return strongest(found.encode(words, evaluator.runtime))
