"""What every part of the config has in common."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    model_validator,
)

from conceptgrid.errors import suggest

T = TypeVar("T")


class Section(BaseModel):
    """A mapping in the config. It refuses unknown keys, and a key left blank takes its default."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        given = cls.expand(given)
        if not isinstance(given, dict):
            return given
        for key in given:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggest(str(key), cls.model_fields)}")
        return {key: value for key, value in given.items() if value is not None}

    @classmethod
    def expand(cls, given: Any) -> Any:
        """Turn a section's short form, such as a bare name, into its mapping."""
        return given


def require_distinct(what: str, names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise ValueError(f"two {what} are called {name!r}. Give each its own `name`.")
        seen.add(name)


def _listed(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


Many = Annotated[tuple[T, ...], BeforeValidator(_listed), Field(min_length=1)]
"""One value or a list of them."""


Seed = Annotated[int, Field(ge=0, lt=2**32)]


def _all_or_many(given: Any) -> str:
    return "all" if given == "all" else "numbers"


Layers = Annotated[
    Annotated[Literal["all"], Tag("all")] | Annotated[Many[int], Tag("numbers")],
    Discriminator(_all_or_many),
]
"""`all`, or layer numbers."""
