"""The config's `interventions:` section."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from conceptgrid.engine.section import Layers, Many, Section


class Ablating(Section):
    concepts: PositiveInt = 20
    """How many of the largest eligible concepts."""


class Steering(Ablating):
    strengths: Many[Annotated[float, Field(allow_inf_nan=False)]] = (0.5,)
    """1 is the layer's median norm."""


class Interventions(Section):
    """Edits of the model's states at the concepts of `concepts`. With no kind named, all three."""

    models: Many[str] | None = None
    tasks: Many[str] | None = None
    layers: Layers = "all"
    algorithms: Many[str] | None = None
    ablate: Ablating | None = None
    """true, or settings: remove each concept at its words."""
    steer: Steering | None = None
    """true, or settings: add each concept's direction everywhere."""
    erase: bool = False
    """Erase each label set by LEACE."""
    words: PositiveInt = 2000
    """At most this many held-out words, in whole sentences."""
    split: Literal["test", "validation"] = "test"
    """Use validation while you choose a layer or a strength."""

    @classmethod
    def expand(cls, given: Any) -> Any:
        given = {} if given is True else given
        if not isinstance(given, dict):
            return given
        if not {"ablate", "steer", "erase"} & set(given):
            given = given | dict.fromkeys(("ablate", "steer", "erase"), True)
        switches = {key: given[key] for key in ("ablate", "steer") if key in given}
        return given | {
            key: None if value is False else {}
            for key, value in switches.items()
            if value is None or isinstance(value, bool)
        }

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.ablate or self.steer or self.erase):
            raise ValueError("turn on one of ablate, steer and erase, or remove the section.")
        return self
