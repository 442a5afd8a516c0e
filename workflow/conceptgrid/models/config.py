"""The config's `models:` entries."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PositiveInt

from conceptgrid.engine.section import Section


def expand_home(name: str) -> str:
    return str(Path(name).expanduser()) if name.startswith("~/") else name


class Checkpoint(Section):
    """A hub name or a folder."""

    name: Annotated[str, Field(min_length=1), AfterValidator(expand_home)]
    revision: str | None = None
    """A commit, branch or tag on the hub."""
    remote_code: bool = False
    """Allow the model to run Python code that comes with it."""
    subfolder: Annotated[str, Field(pattern=r"^[^/.][^/]*(/[^/.][^/]*)*$")] | None = None
    """The folder of the repository in which the model lies."""
    dtype: Literal["float32", "bfloat16", "float16"] = "float32"
    """The precision that it is loaded and run in."""
    gpus: PositiveInt = 1
    """How many GPUs its layers are spread over."""
    context: Annotated[int, Field(ge=16)] | None = None
    """The most tokens that it reads at once; a longer passage is read in windows. Default: all
    that the model can take."""
    start_token: Literal["auto"] | bool = "auto"
    """Put a start token before words and texts, where the tokenizer adds none. `auto` does so for
    a decoder, unless it comes with a classifier's head that was trained without one."""

    @classmethod
    def expand(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given


class Model(Checkpoint):
    tuned: dict[str, Checkpoint] = Field(default_factory=dict)
    """For a task, an already tuned checkpoint to use as the tuned variant."""

    def checkpoint_for(self, task: str) -> Checkpoint:
        """Return a task's tuned checkpoint. It runs as this model, unless its entry differs."""
        own = self.tuned[task]
        shared = {"dtype", "gpus", "context", "start_token"} - own.model_fields_set
        return own.model_copy(update=self.model_dump(include=shared))
