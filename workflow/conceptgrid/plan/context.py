"""What both halves of the grid are planned from."""

from dataclasses import dataclass
from typing import Protocol

from conceptgrid.corpus import tasks
from conceptgrid.corpus.config import Task
from conceptgrid.engine.memo import Memo
from conceptgrid.models.config import Checkpoint
from conceptgrid.models.planned import PlannedModel, plan_model
from conceptgrid.study.config import Config


class Download(Protocol):
    def folder(self) -> object:
        """Fetch the files, unless they are at hand."""


@dataclass(frozen=True)
class _Data:
    task: Task

    def folder(self) -> None:
        tasks.fetch(self.task)


class NotAtHand(Exception):
    """A dry run lacks the data for something that it would count."""


class Context:
    def __init__(self, config: Config, real: bool) -> None:
        """`real` is false in a dry run and in a cluster's job, which write and fetch nothing."""
        self.config, self.real = config, real
        self.memo = Memo(write=real)
        self.downloads: list[Download] = []
        """What to fetch before the first job, so that compute nodes need no network."""
        self._models: dict[tuple[str, str | None, bool], PlannedModel] = {}

    def model(self, checkpoint: Checkpoint) -> PlannedModel:
        key = (checkpoint.name, checkpoint.revision, checkpoint.remote_code)
        if key not in self._models:
            self._models[key] = plan_model(checkpoint, self.memo, self.real)
            self.downloads.append(self._models[key].source)
        return self._models[key]

    def will_read(self, task: Task) -> None:
        """Planning may know a data set from its memo alone, and jobs still need the files."""
        if _Data(task) not in self.downloads:
            self.downloads.append(_Data(task))

    def has_data(self, task: Task) -> bool:
        """Whether the task's files can be read. A real run fetches a named data set for this."""
        if self.real:
            tasks.fetch(task)
        return tasks.is_available(task)
