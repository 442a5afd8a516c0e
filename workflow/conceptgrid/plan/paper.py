"""The job that writes the concept paper's tables and figures for a study."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from conceptgrid.corpus import tasks
from conceptgrid.corpus.jobs import CLASSES
from conceptgrid.corpus.records import SPLITS
from conceptgrid.fingerprint import fingerprint
from conceptgrid.plan.concepts import ConceptPlan
from conceptgrid.plan.measured import clustering_benchmarks
from conceptgrid.study.config import Config


@dataclass(frozen=True)
class Paper:
    VERSION: ClassVar[int] = 1

    output: Path
    tables: dict[str, Path]
    """The study's tables that it is made from."""
    methods: dict[str, str]
    """Of each algorithm."""
    sentences: list[dict[str, Any]]
    """For each task, how many each split has."""
    benchmarks: dict[str, list[Path]]
    """For each clustering's path, the measurements of the jobs that made it."""

    @property
    def fingerprint(self) -> str:
        """Of what no input holds."""
        return fingerprint(self.VERSION, self.methods, self.sentences, list(self.tables))


def plan_paper(config: Config, concepts: ConceptPlan) -> Paper:
    cells = concepts.cells if config.report.paper else []
    names = ["alignment", "concepts", *["taggers"] * bool(concepts.taggers)]
    names += ["phrases"] * bool(concepts.details["phrases"])
    fits = [concepts.clustering_of(cell).fit for cell in cells]
    classified = {each.columns["task"] for each in concepts.taggers if each.whole_texts}

    def sentences(name: str) -> dict[str, Any]:
        task, tags = config.tasks[name], CLASSES if name in classified else None
        counts = {split: concepts.corpora.count_sentences(task, split, tags) for split in SPLITS}
        return {"task": name, "labels": tasks.label_name(task)} | counts

    return Paper(
        config.folder / "report" / "paper",
        {name: config.folder / "tables" / f"{name}.parquet" for name in names},
        {cell.columns["algorithm"]: fit.method for cell, fit in zip(cells, fits, strict=True)},
        list(map(sentences, dict.fromkeys(cell.columns["task"] for cell in cells))),
        {str(c.clustering): clustering_benchmarks(f) for c, f in zip(cells, fits, strict=True)},
    )
