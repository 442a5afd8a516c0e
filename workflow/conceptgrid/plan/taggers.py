"""Jobs that fine-tune a model as a tagger of words or a classifier of texts, and score it."""

from dataclasses import dataclass, replace
from pathlib import Path

from conceptgrid.corpus.config import Task
from conceptgrid.corpus.jobs import CLASSES, Corpora, Corpus
from conceptgrid.corpus.tasks import task_kind
from conceptgrid.engine.cost import Cost, pieces_in, word_bytes
from conceptgrid.engine.job import Job
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import fingerprint
from conceptgrid.models.config import Tuning
from conceptgrid.models.planned import PlannedModel


@dataclass(frozen=True)
class Tune(Job):
    OUTPUT = "results/models/{job}"

    base: PlannedModel
    train: Corpus
    validation: Corpus
    settings: Tuning
    whole_texts: bool

    @property
    def inputs(self) -> list[Path]:
        return [self.train.output, self.validation.output]

    @property
    def cost(self) -> Cost:
        pieces = pieces_in(self.train.words) + pieces_in(self.validation.words) / 3
        cost = self.base.size.training(pieces * self.settings.epochs, self.settings.batch_pieces)
        return replace(cost, memory=cost.memory + 2 * word_bytes(self.train.words))

    @property
    def model(self) -> PlannedModel:
        return replace(
            self.base,
            source=replace(self.base.source, name=str(self.output), commit=None),
            fingerprint=fingerprint(self.name),
            slug=f"{self.base.slug}-tuned",
            inputs=(self.output,),
        )


@dataclass(frozen=True)
class ScoreTagger(Job):
    OUTPUT = "results/models/{job}.test.json"

    tagger: PlannedModel
    test: Corpus
    whole_texts: bool

    @property
    def inputs(self) -> list[Path]:
        return [*self.tagger.inputs, self.test.output]

    @property
    def cost(self) -> Cost:
        words = self.test.words
        return self.tagger.size.forward(pieces_in(words), held=word_bytes(words))


def plan_tuning(
    base: PlannedModel, name: str, task: Task, settings: Tuning, corpora: Corpora
) -> tuple[Tune, ScoreTagger]:
    whole_texts = task_kind(task) == "texts"
    tags = CLASSES if whole_texts else "own"
    train = corpora.plan(task, "train", settings.words, tags)
    if train.tags is not None and train.tags < 2:
        raise InputError(
            f"Task {name!r} cannot be tuned on: its {train.words:,} training words have "
            f"{train.tags} distinct tags. Check `labels` and `tuning.words`, "
            "or name a tuned checkpoint under the model's `tuned`."
        )
    if base.shape and settings.freeze is not None and settings.freeze >= base.shape.depth:
        raise InputError(
            f"tuning.freeze is {settings.freeze}, which leaves no layer of {base.source.name!r} "
            f"to tune. Its last layer is {base.shape.depth}."
        )
    validation = corpora.plan(task, "validation", settings.validation_words, tags)
    # The budgets count through the words that they take.
    recipe = settings.model_dump(exclude={"words", "validation_words"}, exclude_none=True)
    if settings.precision == "float32":
        del recipe["precision"]  # Models that were stored without this setting keep their names.
    if whole_texts:
        recipe["whole_texts"] = True
    key = fingerprint(Tune.VERSION, base.fingerprint, train.name, validation.name, recipe)
    tune = Tune(f"{base.slug}-tuned-{key}", base, train, validation, settings, whole_texts)
    test = corpora.plan(task, "test", tags=tags)
    score_key = fingerprint(ScoreTagger.VERSION, key, test.name)
    return tune, ScoreTagger(f"{base.slug}-tuned-{score_key}", tune.model, test, whole_texts)
