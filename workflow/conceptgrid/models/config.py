"""The config's `models:` entries."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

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
