"""A job, and the graph of a study's jobs.

A job's output is named by a fingerprint of everything that decides its content. So a changed
input means a new path, an unchanged one means a path that exists, and no result can be stale.
Every run plans every job, so a job imports torch, pandas and the like only inside `run`.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property
from pathlib import Path
from typing import ClassVar, TypeVar

from conceptgrid.engine.cost import Cost
from conceptgrid.errors import InputError

RESULTS = Path("results")

# These are the usual values of a job's IMPORTS.
ARRAYS = ("pandas", "pyarrow.parquet", "zarr")
FITTING = (*ARRAYS, "torch", "sklearn.linear_model")
MODELS = (
    *FITTING,
    *(f"transformers.{name}" for name in ("modeling_layers", "modeling_utils", "generation.utils")),
    *(f"transformers.models.auto.{name}_auto" for name in ("modeling", "tokenization")),
    "conceptgrid.models.loading.caches",
)


class Stage(StrEnum):
    """The stages of a study, in the order in which the commands list them."""

    READING = auto()
    TUNING = auto()
    EXTRACTING = auto()
    CLUSTERING = auto()
    INDEXING = auto()
    SCORING = auto()
    INTERVENING = auto()
    PROBING = auto()
    REPORTING = auto()


@dataclass(frozen=True)
class Job:
    """One step of a study. Its fields decide its result, and its class says what kind it is."""

    RULE: ClassVar[str]
    """The name of the Snakemake rule that runs it."""
    OUTPUT: ClassVar[str]
    """Its path under results/, as a format string of the job's fields."""
    KIND: ClassVar[str]
    """What it makes, such as "words" or "clustering". A rule names the kinds that it reads."""
    STAGE: ClassVar[Stage]
    LIGHT: ClassVar[bool] = False
    """Whether its rule runs on a cluster's login node, as long as all its jobs are small."""
    VERSION: ClassVar[int] = 1
    """This is part of the fingerprint. Raise it when a change to the code changes the result."""
    IS_TARGET: ClassVar[bool] = False
    """Whether the rule `all` asks for it, so that it is made again although no job needs it."""
    IMPORTS: ClassVar[tuple[str, ...]] = ARRAYS
    """The slow imports that it can share with other jobs. Leaving one out only costs time."""

    name: str
    """Its coordinates in the grid, then its fingerprint."""

    @cached_property
    def output(self) -> Path:
        return RESULTS / self.OUTPUT.format_map(vars(self))

    @property
    def outputs(self) -> list[Path]:
        return [self.output]

    @property
    def targets(self) -> list[Path]:
        """The outputs that Snakemake is told of."""
        return self.outputs

    @property
    def stem(self) -> str:
        """The name of its log and of its record, without a suffix."""
        return self.name

    @property
    def needs(self) -> Sequence["Job"]:
        """The jobs whose outputs it reads. A user's files count through the fingerprint."""
        return []

    @property
    def cost(self) -> Cost:
        return Cost()

    @property
    def stored(self) -> float:
        """About how many bytes its outputs take."""
        return 50_000

    @property
    def scratch(self) -> float:
        """About how many more bytes it needs beside its outputs, only while it runs."""
        return 0

    def run(self) -> None:
        """Write the outputs, each whole or not at all."""
        raise NotImplementedError

    def at(self, wildcards: Mapping[str, str]) -> "Job":
        """Return the job that a rule's wildcards mean, where several jobs share this name."""
        return self

    def derived_name(self, key: str) -> str:
        """Name a job that follows from this one, with the same coordinates and another key."""
        return f"{self.name.rpartition('-')[0]}-{key}"


@dataclass(frozen=True)
class StudyJob(Job):
    """A job that works in a study's folder. Its name is the study's, and may be empty."""

    KIND, STAGE, LIGHT = "report", Stage.REPORTING, True

    @property
    def folder(self) -> Path:
        return RESULTS / self.name

    @property
    def stem(self) -> str:
        return self.name or "default"


def job_classes(base: type[Job] = Job) -> list[type[Job]]:
    """Return all the kinds of job that have been imported."""
    return [each for child in base.__subclasses__() for each in (child, *job_classes(child))]


J = TypeVar("J", bound=Job)


class Graph:
    """Some jobs and all that they need. Cells of the grid that ask for the same job share it."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self._jobs: dict[Path, Job] = {}
        self._keyed: dict[str, list[Job]] = {}
        for job in jobs:
            self._add(job)

    def _add(self, job: Job) -> None:
        if job.output not in self._jobs:
            self._keyed.setdefault(job.name.rpartition("-")[2], []).append(job)
            for needed in job.needs:
                self._add(needed)
            self._jobs[job.output] = job

    def of(self, kind: type[J]) -> list[J]:
        """Return the jobs of this class, in an order in which they can run."""
        return [job for job in self._jobs.values() if isinstance(job, kind)]

    def find(self, wildcards: Mapping[str, str]) -> Job:
        # One checkpoint can go by two names, which then share their keys.
        model = wildcards.get("model", "")
        jobs = [job for job in self._keyed.get(wildcards["key"], ()) if job.name.startswith(model)]
        if not jobs:
            raise InputError(
                f"This config plans no job {wildcards['key']}. If the data, a model or a method's "
                "file changed during the run, start the run again."
            )
        return min(jobs, key=lambda job: len(job.name)).at(wildcards)
