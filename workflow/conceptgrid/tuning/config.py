"""The config's `tuning:` section."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from conceptgrid.engine.section import Section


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
