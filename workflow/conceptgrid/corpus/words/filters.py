"""The settings that choose which of a corpus's words and phrases are taken."""

from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from conceptgrid.engine.section import Section


class Frequency(Section):
    """The frequency filter. It is case-sensitive, and counts within the word budget."""

    min: PositiveInt | None = None
    """Drop words that occur fewer times."""
    max: PositiveInt | None = None
    """Drop words that occur more times."""
    cap: PositiveInt | None = None
    """Keep a seeded sample of at most this many occurrences of each word."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min and self.max and self.min > self.max:
            raise ValueError(f"min ({self.min}) is above max ({self.max}), so no word is left.")
        return self


class Phrases(Section):
    """Runs of words that are clustered together with the single words."""

    min: PositiveInt = 3
    """Take the phrases that occur at least this often within the word budget."""
    longest: Annotated[int, Field(ge=2, le=20)] = 5
    """The most words in a phrase."""
