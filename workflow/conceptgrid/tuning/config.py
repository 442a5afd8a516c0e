"""The config's `tuning:` section."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from conceptgrid.engine.section import Section


class Tuning(Section):
    """How a model is fine-tuned to tag words or to classify texts."""

    epochs: PositiveInt = 3
    learning_rate: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 5e-5
    """The rate rises to this peak over a tenth of the steps, and then falls to 0."""
    batch_pieces: PositiveInt = 512
    """How many tokens a batch has, padding included."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """bfloat16 multiplies in 16 bits and keeps the weights in 32. It is faster only on a GPU or
    processor that has instructions for it."""
    freeze: NonNegativeInt | None = None
    """Leave layers 0 (the embeddings) to this one as they are."""
    words: PositiveInt | None = None
    """How many words are trained on. By default, the whole train split is."""
    validation_words: PositiveInt = 10_000
    """How many words of the validation split choose the best epoch."""
    seed: NonNegativeInt = 0
