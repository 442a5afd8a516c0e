"""The jobs that choose how to steer by a task's probes, and that test the choice."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from conceptgrid.activations.stored_texts import Examples, read_examples
from conceptgrid.activations.text_jobs import PrepareTexts
from conceptgrid.engine.cost import Cost
from conceptgrid.engine.findings import named
from conceptgrid.engine.job import MODELS, Job, Stage
from conceptgrid.interventions.behaviour.planned import PlannedMeasure
from conceptgrid.interventions.probes.candidates import NamedFit, candidates_of
from conceptgrid.interventions.probes.sizes import CONTROLS, MOST_LABELS, PIECES_OF_A_TEXT
from conceptgrid.interventions.probes.stored import TRIALS, read_directions, write_directions
from conceptgrid.models.planned import PlannedModel
from conceptgrid.probes.stored import write_probe
from conceptgrid.store.atomic import atomic, write_json

if TYPE_CHECKING:
    from conceptgrid.interventions.probes.held_out import LabelledTexts
    from conceptgrid.interventions.probes.measures import LabelOdds, LikelihoodGap
    from conceptgrid.models.runtime import Runtime

log = logging.getLogger(__name__)

# The damage meter reads about this many tokens, about three times to find a strength.
_ORDINARY_TOKENS, _READINGS_OF_DAMAGE = 800, 3


@dataclass(frozen=True)
class ChooseDirection(Job):
    """Choose on validation, for each label, the direction and the strength that steer best."""

    RULE, OUTPUT = "choose_direction", "interventions/directions/{name}"
    KIND, STAGE, IS_TARGET = "direction", Stage.INTERVENING, True
    VERSION = 2
    IMPORTS = MODELS

    fits: tuple[tuple[NamedFit, ...], ...]
    """For each layer, its linear probes, or one other probe if it has none."""
    measure: PlannedMeasure | None
    """The config's behaviour, if it is what the direction is to raise."""
    budget: float | None
    """Without one, the choice is among `strengths`."""
    strengths: tuple[float, ...]
    pieces: int
    """The most held-out pieces that are read for a label."""
    seed: int

    @property
    def examples(self) -> PrepareTexts:
        """The texts on which all the directions are measured."""
        return self.fits[0][0].fit.reading.examples

    @property
    def model(self) -> PlannedModel:
        return self.examples.model

    @property
    def layers(self) -> tuple[int, ...]:
        recipes = (own[0].reading.recipe for own in self.fits)
        return tuple(recipe.layers[0] for recipe in recipes if recipe)

    @property
    def labels(self) -> int:
        """How many labels get a direction."""
        classes = self.examples.source.classes
        return 1 if classes == 2 else min(classes, MOST_LABELS)

    @property
    def needs(self) -> list[Job]:
        probed = [job for own in self.fits for each in own for job in each.needs]
        return [*probed, *(self.measure.needs if self.measure else ())]

    @property
    def cost(self) -> Cost:
        trials = 2 * len(self.fits) * (2 if self.budget else len(self.strengths))
        damages = trials + 2 * len(self.fits) * (_READINGS_OF_DAMAGE - 1) * bool(self.budget)
        whole = 1 + len(self.fits)
        cost = self.passes(whole, trials, damages)
        if self.measure:
            own = self.measure.cost(1 + trials, min(self.layers))
            cost = replace(cost, memory=max(cost.memory, own.memory), flops=cost.flops + own.flops)
        fit = self.fits[0][0].fit
        held = min(self.fits[0][0].reading.size, fit.memory)
        read = 4 * self.examples.pieces * self.model.size.width * len(self.fits)
        flops = cost.flops + 100 * CONTROLS * held
        return replace(cost, memory=cost.memory + 3 * held, flops=flops, disk=cost.disk + read)

    @property
    def stored(self) -> float:
        vectors = (2 + CONTROLS) * self.labels + 2 + self.examples.source.classes
        return 4 * vectors * self.model.size.width + 1500 * (1 + self.labels * len(self.fits))

    def passes(self, whole: int, edited: int, damages: int) -> Cost:
        """Estimate so many passes for each label.

        `whole` ones read the held-out and the ordinary text. From a layer up, `edited` ones read
        the first, and `damages` the second.
        """
        size, examples = self.model.size, self.examples
        own = min(examples.pieces, examples.texts * PIECES_OF_A_TEXT)
        read = 0 if self.measure else min(self.pieces, own / 10)  # A split has about a tenth.
        given = read * (own + examples.given - examples.pieces) / own
        logits = 12 * 1024 * size.embeddings / size.width
        cost = size.forward(
            self.labels * whole * (given + _ORDINARY_TOKENS), held=logits + 4 * given * size.width
        )
        above = (size.depth - sum(self.layers) / len(self.layers)) * (size.block - size.idle)
        work = (edited * given + damages * _ORDINARY_TOKENS) * above
        work += ((whole + edited) * read + damages * _ORDINARY_TOKENS / 4) * size.embeddings
        return replace(cost, flops=cost.flops + 2 * self.labels * work)

    def run(self) -> None:
        from conceptgrid.interventions.probes.choosing import DirectionSearch

        searches = []
        if runtime := self.load():
            examples = self.read_examples()
            candidates = [each for own in self.fits for each in candidates_of(own, self.seed)]
            for label in _labels(examples):
                if self.measure:
                    search = DirectionSearch(
                        runtime, self.measure.open(runtime, "validation"), label
                    )
                elif found := self.held_out(runtime, examples, "validation", label):
                    search = DirectionSearch(runtime, found[1], label)
                else:
                    continue
                if self.budget:
                    search.within(candidates, self.budget)
                else:
                    search.at(candidates, self.strengths)
                searches.append((search.chosen(self.budget), search.rows(), search.best.candidate))
        with atomic(self.output) as folder:
            write_directions(folder, [chosen for chosen, _, _ in searches])
            write_json(folder / TRIALS, [row for _, rows, _ in searches for row in rows])
            if searches:
                write_probe(folder, searches[0][2].probe)

    def read_examples(self) -> Examples:
        return read_examples(self.examples.output, self.fits[0][0].fit.positive)

    def load(self) -> "Runtime | None":
        """Load the model. For one that gives nothing to measure, warn and return None."""
        from conceptgrid.interventions.heads import load_with_head, objective, why_unsupported

        self.model.require_unchanged("templates")
        why = why_unsupported(self.model.source)
        if not why and (runtime := load_with_head(self.model.source)):
            if objective(runtime) != "tag":
                return runtime
            why = "tags words, and gives no answer for a whole text."
        why = why or "has no head for text alone, or its states cannot be edited."
        log.warning(
            f"Warning: the probes' directions are not tried on this model, as it {why} "
            "See docs/reference/models.md."
        )
        return None

    def held_out(
        self, runtime: "Runtime", examples: Examples, split: str, label: str
    ) -> "tuple[LabelledTexts, LikelihoodGap | LabelOdds] | None":
        """Return a split's texts with their measure. If a side has none, warn and return None."""
        from conceptgrid.interventions.probes.held_out import LabelledTexts
        from conceptgrid.interventions.probes.measures import LabelOdds, LikelihoodGap, answer_for

        def texts_of(split: str) -> LabelledTexts:
            return LabelledTexts(runtime, examples, split, label, self.pieces, self.seed)

        texts = texts_of(split)
        if texts.has_label.all() or not texts.has_label.any():
            log.warning(
                f"Warning: the direction of {named(label)} is not tried, as that takes {split} "
                "texts with the label and without it. Add texts, or raise `interventions.words`."
            )
            return None
        if texts.objective != "label":
            return texts, LikelihoodGap(texts)
        answer = answer_for(texts if split == "validation" else texts_of("validation"))
        return texts, LabelOdds(texts, answer, runtime.model.config.id2label[answer])


@dataclass(frozen=True)
class EditByDirection(Job):
    """Steer and ablate along the chosen directions, and along their controls."""

    RULE, OUTPUT = "direction_effects", "interventions/direction-effects/{name}.json"
    KIND, STAGE, IS_TARGET = "effects", Stage.INTERVENING, True
    VERSION = 2
    IMPORTS = MODELS

    choice: ChooseDirection
    split: str
    strengths: tuple[float, ...]
    """These are tried beside the chosen one."""

    @property
    def needs(self) -> list[Job]:
        return [self.choice, self.choice.examples]

    @property
    def cost(self) -> Cost:
        steered, edits = len(self.strengths) + bool(self.choice.budget), 1 + 2 * CONTROLS
        ablated = edits + CONTROLS
        return self.choice.passes(
            3, steered * edits + ablated, steered * edits * _READINGS_OF_DAMAGE
        )

    @property
    def stored(self) -> float:
        return 500 * self.choice.labels * (2 + len(self.strengths))

    def run(self) -> None:
        from conceptgrid.interventions.probes.effects import DirectionEdits

        choice, rows = self.choice, []
        if (directions := read_directions(choice.output)) and (runtime := choice.load()):
            examples = choice.read_examples()
            for chosen in directions:
                if found := choice.held_out(runtime, examples, self.split, chosen.label):
                    edits = DirectionEdits(runtime, *found, chosen, choice.seed)
                    strengths = [*dict.fromkeys([chosen.strength, *self.strengths])]
                    place = {key: getattr(chosen, key) for key in _PLACE}
                    rows += [place | row for row in (*edits.steered(strengths), edits.ablated())]
        write_json(self.output, rows)


_PLACE = ("label", "features", "classifier", "layer")


def _labels(examples: Examples) -> list[str]:
    """Return the positive label of two, or else the commonest."""
    classes = examples.classes
    if len(classes) == 2:
        return classes[1:]
    if len(classes) > MOST_LABELS:
        log.warning(
            f"Warning: only the {MOST_LABELS} commonest of {len(classes):,} labels get a "
            "direction. To try others, merge labels with the task's `label_map`."
        )
    counts = Counter(examples.labels[examples.rows("train")].tolist())
    return [classes[number] for number, _ in sorted(counts.most_common(MOST_LABELS))]
