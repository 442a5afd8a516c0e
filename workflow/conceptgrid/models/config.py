"""The config's `models:` entries and its `tuning:` section."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt

from conceptgrid.engine.section import Section


def _expand_home(name: str) -> str:
    return str(Path(name).expanduser()) if name.startswith("~/") else name


class Checkpoint(Section):
    """A hub name or a folder."""

    name: Annotated[str, Field(min_length=1), AfterValidator(_expand_home)]
    revision: str | None = None
    """A commit, branch or tag on the hub."""
    remote_code: bool = False
    """Allow the model to run Python code that comes with it."""

    @classmethod
    def expand(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given


class Model(Checkpoint):
    tuned: dict[str, Checkpoint] = Field(default_factory=dict)
    """For a task, an already tuned checkpoint to use as the tuned variant."""


class Tuning(Section):
    """How a model is fine-tuned to tag words or to classify texts."""

    epochs: PositiveInt = 3
    learning_rate: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 5e-5
    """The peak, reached after a tenth of the steps; it then falls to 0."""
    batch_pieces: PositiveInt = 512
    """Pieces in a batch, padding included."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """bfloat16 multiplies in 16 bits and keeps the weights in 32. It is faster only on a GPU or
    processor that has instructions for it."""
    freeze: NonNegativeInt | None = None
    """Leave layers 0 (the embeddings) to this one as they are."""
    words: PositiveInt | None = None
    """Word budget for training. Default: the whole train split."""
    validation_words: PositiveInt = 10_000
    """Word budget for choosing the best epoch."""
    seed: NonNegativeInt = 0
