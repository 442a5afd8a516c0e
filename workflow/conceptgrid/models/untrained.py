"""The job that saves a model's architecture with random weights, as a control."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

from conceptgrid.engine.cost import Cost
from conceptgrid.engine.job import MODELS, Job, Stage
from conceptgrid.fingerprint import fingerprint
from conceptgrid.models.planned import PlannedModel
from conceptgrid.store.atomic import atomic


@dataclass(frozen=True)
class DrawRandomWeights(Job):
    """Saves a model's architecture with random weights, as a control."""

    RULE, OUTPUT, IS_TARGET = "untrained", "models/{name}", True
    KIND, STAGE = "model", Stage.TUNING
    IMPORTS = MODELS

    base: PlannedModel

    @classmethod
    def plan(cls, base: PlannedModel, seed: int, forms: Collection[str] = ()) -> Self:
        """It keeps a copy of the chat template, which counts if it is to read such `forms`."""
        templates = base.template_parts(forms, windowed=False)
        key = fingerprint(cls.RULE, cls.VERSION, base.fingerprint, seed, *templates)
        return cls(f"{base.slug}-untrained-{key}", base)

    @property
    def cost(self) -> Cost:
        return replace(self.base.size.forward(0), gpu=False)

    @property
    def stored(self) -> float:
        return 4 * self.base.size.parameters

    def run(self) -> None:
        from conceptgrid.models.loading.checkpoints import load_tokenizer, random_model

        self.base.require_unchanged("templates")
        with atomic(self.output) as folder:
            # The seed comes from the fingerprint, as the model may have begun with the study's.
            random_model(self.base.source, int(self.name[-8:], 16)).save_pretrained(folder)
            load_tokenizer(self.base.source).save_pretrained(folder)
