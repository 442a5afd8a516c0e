"""Jobs that edit a model on held-out text. Each writes its rows of the table as one JSON file."""

import logging
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Any

from conceptgrid.activations.jobs import Extract
from conceptgrid.activations.stored import open_layer
from conceptgrid.concepts.alignment.stored import read_tagged_words
from conceptgrid.concepts.profiles.jobs import Profile, entry_bytes
from conceptgrid.concepts.tagged import read_groups
from conceptgrid.concepts.verdicts import FEWEST_CASES
from conceptgrid.corpus.jobs import Corpus
from conceptgrid.corpus.words.stored import read_words
from conceptgrid.engine.cost import USUAL_WORDS, Cost, pieces_in, word_bytes
from conceptgrid.engine.job import MODELS, Job, Stage
from conceptgrid.store.atomic import write_json

if TYPE_CHECKING:
    from conceptgrid.interventions.directions import Geometry
    from conceptgrid.interventions.measuring.evaluator import EditEvaluator

log = logging.getLogger(__name__)

# The search for one strength reads about this much ordinary text, in all its trials.
_SEARCHED_WORDS = 1000


@dataclass(frozen=True)
class Intervention(Job):
    """Edits one layer of a model on the held-out rows of a task."""

    IS_TARGET = True
    VERSION = 3
    IMPORTS = MODELS

    extraction: Extract
    layer: int
    text: Corpus
    """The held-out rows, with the tags that a tuned head is to give."""
    held_groups: Corpus | None
    """The same rows, tagged with their groups, where they have any."""

    @property
    def needs(self) -> list[Job]:
        texts = (job for job in (self.text, self.held_groups) if job)
        return [self.extraction, *self.extraction.model.needs, *texts]

    def passes(self, count: float, words: int | None = None) -> Cost:
        """Estimate `count` passes from the layer up, over `words` rows or the held-out ones."""
        size, pieces = self.extraction.model.size, pieces_in(words or self.text.words)
        logits = 24 * 1024 * size.embeddings / size.width
        cost = size.forward(2 * pieces, held=logits + word_bytes(self.extraction.text.words))
        above = (size.depth - self.layer) * (size.block - size.idle) + size.embeddings / 2
        return replace(cost, flops=cost.flops + 2 * count * pieces * above)

    def evaluator(self, seed: int) -> "EditEvaluator | None":
        """Load the model. For one that gives nothing to measure, warn and return None."""
        from conceptgrid.interventions.heads import load_with_head, why_unsupported
        from conceptgrid.interventions.measuring.label_evaluator import evaluator_for

        model = self.extraction.model
        model.require_unchanged("templates")
        why = why_unsupported(model.source)
        if why or not (runtime := load_with_head(model.source)):
            why = why or "has no head for text alone, or its states cannot be edited."
            log.warning(
                f"Warning: the effect of edits on this model is not measured, as it {why} "
                "See docs/reference/models.md."
            )
            return None
        words, groups = read_words(self.text.output), read_groups(self.held_groups)
        evaluator = evaluator_for(runtime, words, self.layer, seed, groups)
        if (cases := len(set(evaluator.cases))) < FEWEST_CASES:
            log.warning(
                f"Warning: the {len(words):,} held-out rows lie in only {cases} of the sentences, "
                f"texts or groups, and a verdict needs {FEWEST_CASES}. Raise `interventions.words`."
            )
        return evaluator


@dataclass(frozen=True)
class Ablate(Intervention):
    """Removes each of the largest concepts at the rows in which it is active."""

    RULE, OUTPUT = "ablate", "interventions/ablate/{name}.json"
    KIND, STAGE = "effects", Stage.INTERVENING
    VERSION = 4

    profile: Profile
    concepts: int
    seed: int

    @property
    def needs(self) -> list[Job]:
        return [*super().needs, self.profile, self.profile.clustering]

    @property
    def cost(self) -> Cost:
        cost, profile = self.passes(self.concepts), self.profile
        held = profile.encoding_bytes + entry_bytes(profile.fit)
        encoding = profile.encoding_flops(self.text.words or USUAL_WORDS)
        return replace(cost, memory=cost.memory + held, flops=cost.flops + encoding)

    def run(self) -> None:
        from conceptgrid.concepts.fitted import FittedConcepts
        from conceptgrid.interventions.directions import Geometry, largest_eligible

        found, rows = FittedConcepts.of(self.profile), []
        if not (eligible := list(islice(largest_eligible(found), self.edited_concepts))):
            log.warning("Warning: no concept has over 5 types, so none is edited. Lower K.")
        elif evaluator := self.evaluator(self.seed):
            rows = self.measure(evaluator, Geometry(found), eligible)
        write_json(self.output, rows[: self.concepts])

    @property
    def edited_concepts(self) -> int:
        return self.concepts

    def measure(
        self, evaluator: "EditEvaluator", geometry: "Geometry", eligible: list[int]
    ) -> list[dict[str, Any]]:
        """Return a row of the table for each eligible concept."""
        from conceptgrid.interventions.concept_edits.effects import ablate
        from conceptgrid.interventions.directions import active_rows

        codes = geometry.found.encode(evaluator.words, evaluator.runtime)
        return ablate(evaluator, geometry, active_rows(codes, eligible), self.seed)


@dataclass(frozen=True)
class Steer(Ablate):
    """Adds the direction of each of the largest concepts everywhere."""

    RULE, OUTPUT = "steer", "interventions/steer/{name}.json"
    KIND, STAGE = "effects", Stage.INTERVENING
    VERSION = 5

    strength: float | None
    """Without one, each concept's is chosen within `budget`."""
    budget: float | None = None
    validation: Corpus | None = None
    """The rows on which strengths are chosen, if the task has any."""

    @property
    def needs(self) -> list[Job]:
        return [*super().needs, *([self.validation] if self.validation else [])]

    @property
    def cost(self) -> Cost:
        cost = super().cost
        if self.budget is None:
            return cost
        choosing = 2 * (self.validation.words or 0) if self.validation else 0
        search = self.passes(self.concepts, _SEARCHED_WORDS + choosing)
        return replace(cost, flops=cost.flops + search.flops)

    @property
    def edited_concepts(self) -> int:
        """The concepts are each other's controls, so more may be steered than are reported."""
        from conceptgrid.interventions.concept_edits.effects import STEERING_CONTROLS

        return max(self.concepts, STEERING_CONTROLS + 1)

    def measure(
        self, evaluator: "EditEvaluator", geometry: "Geometry", eligible: list[int]
    ) -> list[dict[str, Any]]:
        from conceptgrid.interventions.concept_edits.effects import (
            first_tokens,
            outputs_by_strength,
        )
        from conceptgrid.interventions.concept_edits.steered_concepts import SteeredConcepts
        from conceptgrid.interventions.measuring.damage import DamageMeter
        from conceptgrid.interventions.measuring.label_evaluator import evaluator_for

        found = geometry.found
        if evaluator.objective in ("tag", "label"):
            codes = found.encode(evaluator.words, evaluator.runtime)
            answers = outputs_by_strength(codes, eligible, evaluator.predictions)
            outputs = {
                concept: {max(own, key=own.__getitem__): 1.0} if own else {}
                for concept, own in answers.items()
            }
        else:
            tokens = first_tokens(evaluator.runtime.splitter, found.words)
            outputs = outputs_by_strength(found.codes, eligible, tokens)
        steered = SteeredConcepts(geometry, outputs, evaluator.objective, self.seed)
        if self.budget is None:
            assert self.strength is not None
            return steered.at_strength(evaluator, self.strength)
        runtime, validation = evaluator.runtime, None
        if self.validation:
            words = read_words(self.validation.output)
            validation = evaluator_for(runtime, words, self.layer, self.seed)
        meter = DamageMeter(runtime, self.layer, read_words(geometry.words))
        return steered.within_budget(evaluator, validation, meter, self.budget)


@dataclass(frozen=True)
class Erase(Intervention):
    """Erases a label set from the held-out rows, by an eraser of the stored ones."""

    RULE, OUTPUT = "erase", "interventions/erase/{name}.json"
    KIND, STAGE = "effects", Stage.INTERVENING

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
        from conceptgrid.interventions.concept_edits.erasure import TaggedVectors, erase

        tagged, test = read_tagged_words(self.tags.output), read_words(self.held_tags.output)
        train = tagged.take(tagged.rows_of(read_words(self.extraction.text.output)))
        evaluator = self.evaluator(self.seed)
        runtime = evaluator.runtime if evaluator else self.extraction.model.load(self.layer)
        encoded = runtime.encode_rows(test)
        (held,) = runtime.vectors(encoded, [self.layer], self.extraction.pooling).values()
        vectors = open_layer(self.extraction.output, self.layer)
        fitted = TaggedVectors(train, vectors, read_groups(self.groups))
        tried = TaggedVectors(test, held, read_groups(self.held_groups))
        write_json(self.output, erase(fitted, tried, evaluator, self.seed))
