"""The tables of what the jobs cost and warned of, and the target that only downloads."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conceptgrid.engine.job import Job
from conceptgrid.engine.records import MEASURES, Step, read_record
from conceptgrid.engine.reports import Report

PLACE = ["step", "model", "task", "variant", "features", "layer", "classifier", "clusters", "seed"]


@dataclass(frozen=True)
class RunTables(Report):
    """What each job cost, and every warning of the study's data and jobs."""

    RULE, CATEGORY = "run_tables", "Costs"

    reports: list[Report]
    steps: list[Step]
    others: list[Job]
    """The jobs that are too quick for a row of costs, but may still warn."""
    warnings: list[dict[str, Any]]

    @property
    def files(self) -> list[str]:
        return ["tables/costs.tsv", "tables/warnings.tsv"]

    @property
    def needs(self) -> list[Job]:
        return [*self.reports]

    def write(self) -> None:
        import pandas as pd

        steps = [place | read_record(job) for job, place in self.steps]
        others = [{"step": job.RULE} | read_record(job) for job in self.others]
        warnings = [{"step": "data"} | each for each in self.warnings]
        warnings += [row | each for row in (*steps, *others) for each in row["warnings"]]
        whole = dict.fromkeys(["layer", "clusters", "seed"], "Int64")
        costs = pd.DataFrame(steps, columns=[*PLACE, *MEASURES]).dropna(subset="seconds")
        self.save("costs", costs.round(2).round({"memory_mb": 0}), whole | {"memory_mb": "Int64"})
        table = pd.DataFrame(warnings, columns=[*PLACE, "warning"])
        self.save("warnings", table.drop_duplicates(), whole)


@dataclass(frozen=True)
class Download(Job):
    """Fetches the models and the data, so that compute nodes need no network."""

    RULE = "download"

    fetches: list[Callable[[], object]]

    @property
    def outputs(self) -> list[Path]:
        return []

    def run(self) -> None:
        for fetch in self.fetches:
            fetch()
