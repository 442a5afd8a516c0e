"""The variants of a model whose concepts are compared: as published, tuned, and untrained."""

from conceptgrid.corpus import tasks
from conceptgrid.corpus.jobs import Corpora
from conceptgrid.engine.coordinates import Coordinates
from conceptgrid.models.planned import Models, PlannedModel
from conceptgrid.models.untrained import DrawRandomWeights
from conceptgrid.tuning.config import Tuning
from conceptgrid.tuning.jobs import plan_tuning
from conceptgrid.tuning.reports import TunedCell


class Variants:
    def __init__(self, models: Models, corpora: Corpora, tuning: Tuning, seed: int) -> None:
        self._models, self._corpora, self._tuning, self._seed = models, corpora, tuning, seed
        self.tuned: list[TunedCell] = []
        """The models that the study has to tune itself."""

    def plan(
        self, model_name: str, variant: str, task_name: str, forms: tuple[str, ...]
    ) -> PlannedModel:
        """Plan a variant that is to read passages of these forms."""
        given = self.given(model_name, variant, task_name)
        if variant == "untrained":
            job = DrawRandomWeights.plan(given, self._seed, forms)
            return job.base.made_by(job, variant)
        if variant == "base" or task_name in self._models.entries[model_name].tuned:
            return given
        score = plan_tuning(given, task_name, self._tuning, self._corpora)
        labels = tasks.label_name(self._corpora.tasks[task_name])
        cell = TunedCell(Coordinates(model=model_name, task=task_name, labels=labels), score)
        if cell not in self.tuned:
            self.tuned.append(cell)
        return score.tune.model

    def given(self, model_name: str, variant: str, task_name: str) -> PlannedModel:
        """Plan the checkpoint that the config names for a variant, which the study may change."""
        entry = self._models.entries[model_name]
        named = variant == "tuned" and task_name in entry.tuned
        return self._models.plan(entry.checkpoint_for(task_name) if named else entry)
