"""What all jobs share, and the table in which a rule looks its jobs up."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from conceptgrid.engine.cost import Cost
from conceptgrid.errors import InputError


@dataclass(frozen=True)
class Job:
    OUTPUT: ClassVar[str]
    """The output's path, with the wildcard `{job}` for the name."""
    VERSION: ClassVar[int] = 1

    name: str

    @property
    def output(self) -> Path:
        return Path(self.OUTPUT.format(job=self.name))

    def derived_name(self, key: str) -> str:
        """For a job that follows from this one: the same readable start, with another key."""
        return f"{self.name.rpartition('-')[0]}-{key}"

    @property
    def inputs(self) -> list[Path]:
        """Other jobs' outputs. Users' files are not listed: their content is in the fingerprint."""
        return []

    @property
    def cost(self) -> Cost:
        return Cost()


J = TypeVar("J", bound=Job)


class Stage(Generic[J]):
    """One rule's jobs. Cells of the grid that ask for the same job share it."""

    def __init__(self) -> None:
        self.jobs: dict[str, J] = {}

    def add(self, job: J) -> J:
        return self.jobs.setdefault(job.name, job)

    def find(self, wildcards: Any) -> J:
        if wildcards.job not in self.jobs:
            raise InputError(
                f"This config plans no job {wildcards.job}. If a data file or a model's folder "
                "changed during the run, start the run again."
            )
        return self.jobs[wildcards.job]

    def inputs(self, wildcards: Any) -> list[str]:
        """For `input:`, inside `ancient`. A name fixes its content, so file times say nothing,
        and they change when a project is copied."""
        job = self.find(wildcards)
        # A finished job stays finished when an input is removed and made again.
        done = job.output.exists()
        return [str(path) for path in job.inputs if not done or path.exists()]

    def job(self, wildcards: Any, input: Any) -> J:
        """For `params:`. Snakemake does not track a function that takes `input`, and must not:
        a job may hold the path of a user's file, which can move without changing any result."""
        return self.find(wildcards)
