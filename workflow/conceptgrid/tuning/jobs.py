"""Jobs that fine-tune a model as a tagger of words or a classifier of texts, and score it."""

import logging
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from conceptgrid.corpus.jobs import CLASSES, TAGS, Corpora, Corpus
from conceptgrid.corpus.tasks import task_kind
from conceptgrid.corpus.words.selection import within_budget
from conceptgrid.corpus.words.stored import read_words
from conceptgrid.corpus.words.table import Words
from conceptgrid.engine.cost import Cost, pieces_in, word_bytes
from conceptgrid.engine.job import MODELS, Job, Stage
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import fingerprint
from conceptgrid.models.planned import PlannedModel
from conceptgrid.models.sources.files import TAGGER_FILE
from conceptgrid.store.atomic import resumable, write_json
from conceptgrid.store.formats import stamp
from conceptgrid.tuning.config import Tuning

if TYPE_CHECKING:
    from conceptgrid.tuning.task_model import TaskModel

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tune(Job):
    """Fine-tunes a model, and saves its best epoch as a transformers checkpoint."""

    RULE, OUTPUT, IS_TARGET = "tune", "models/{name}", True
    KIND, STAGE = "model", Stage.TUNING
    IMPORTS = MODELS

    base: PlannedModel
    train: Corpus
    validation: Corpus
    settings: Tuning
    whole_texts: bool

    @property
    def needs(self) -> list[Job]:
        return [self.train, self.validation]

    @property
    def cost(self) -> Cost:
        pieces = pieces_in(self.train.words) + pieces_in(self.validation.words) / 3
        cost = self.base.size.training(pieces * self.settings.epochs, self.settings.batch_pieces)
        return replace(cost, memory=cost.memory + 2 * word_bytes(self.train.words))

    @property
    def model(self) -> PlannedModel:
        return self.base.made_by(self, "tuned")

    @property
    def stored(self) -> float:
        return 4 * self.base.size.parameters

    def run(self) -> None:
        from conceptgrid.tuning.training import tune

        train, validation = read_words(self.train.output), read_words(self.validation.output)
        if not any(validation.tag or ()):
            train, validation = _hold_out(train, self.settings.seed)
        self.base.require_unchanged("templates")
        base = self.base.source
        log.info(f"Tuning {base.name} on {len(train):,} words")
        with resumable(self.output) as folder:
            record = tune(base, train, validation, self.settings, folder, self.model_class())
            about = {"model": base.name, "commit": base.commit, "settings": dict(self.settings)}
            record |= {"texts": self.whole_texts, "start_token": base.start_token}
            if self.whole_texts:
                record["passages"] = True  # Earlier versions tuned on a text's words alone.
            write_json(folder / TAGGER_FILE, stamp("tagger") | about | record)

    def model_class(self) -> "type[TaskModel]":
        from conceptgrid.tuning.classifier import TextClassifier
        from conceptgrid.tuning.tagger import Tagger

        return TextClassifier if self.whole_texts else Tagger


@dataclass(frozen=True)
class ScoreTagger(Job):
    """Scores a tuned tagger or classifier on the test split."""

    RULE, OUTPUT = "score_tagger", "models/{name}.test.json"
    KIND, STAGE = "scores", Stage.TUNING
    IMPORTS = MODELS

    tune: Tune
    test: Corpus

    @property
    def needs(self) -> list[Job]:
        return [self.tune, self.test]

    @property
    def cost(self) -> Cost:
        words = self.test.words
        return self.tune.base.size.forward(pieces_in(words), held=word_bytes(words))

    def run(self) -> None:
        tuned = self.tune.model_class().saved(self.tune.model.source)
        write_json(self.output, tuned.score(read_words(self.test.output)))


def plan_tuning(base: PlannedModel, name: str, settings: Tuning, corpora: Corpora) -> ScoreTagger:
    """Plan the tuning of a model on the task `name`, and return the job that scores it."""
    task = corpora.tasks[name]
    whole_texts = task_kind(task) == "texts"
    tags = CLASSES if whole_texts else TAGS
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
        recipe["passages"] = base.template_parts(train.forms, windowed=False)
    key = fingerprint(Tune.VERSION, base.fingerprint, train.name, validation.name, recipe)
    tune = Tune(f"{base.slug}-tuned-{key}", base, train, validation, settings, whole_texts)
    test = corpora.plan(task, "test", tags=tags)
    score_key = fingerprint(ScoreTagger.VERSION, key, test.name)
    return ScoreTagger(f"{base.slug}-tuned-{score_key}", tune, test)


def _hold_out(words: Words, seed: int) -> tuple[Words, Words]:
    """Set a tenth of the training words aside, in whole sentences or texts, for validation."""
    longest = int(np.diff(words.bounds).max())
    held = within_budget(words.without_passages(), max(len(words) // 10, longest), seed)
    train, validation = words.take(np.setdiff1d(np.arange(len(words)), held)), words.take(held)
    if not any(train.tag or ()) or not any(validation.tag or ()):
        raise InputError(
            "Too few labelled sentences to hold some out for validation. Give a validation split."
        )
    log.info(f"No validation split: {len(validation):,} training words are held out as one")
    return train, validation
