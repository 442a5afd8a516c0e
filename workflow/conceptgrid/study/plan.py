"""The plan of a whole config."""

from pathlib import Path

from conceptgrid.concepts.config import Concepts
from conceptgrid.corpus import tasks
from conceptgrid.corpus.config import Task
from conceptgrid.engine.resources import Needs
from conceptgrid.plan.concepts import ConceptPlan
from conceptgrid.plan.context import Context
from conceptgrid.plan.explorer import ExplorerPlan
from conceptgrid.plan.paper import plan_paper
from conceptgrid.plan.probe_outputs import ProbeOutputs
from conceptgrid.plan.probes import ProbePlan
from conceptgrid.probes.config import Probes
from conceptgrid.study.config import RESULTS, Config


class Plan:
    def __init__(self, config: Config, real: bool) -> None:
        self.config = config = _with_a_section(config)
        context = Context(config, real)
        self.concepts = ConceptPlan(context, config.concepts)
        self.probes = ProbePlan(context, config.probes)
        self.probe_outputs = ProbeOutputs(self.probes, config.folder)
        self.explorer = ExplorerPlan(config, self.concepts, self.probes)
        self.paper = plan_paper(config, self.concepts)
        sources = [job.excerpt.task for job in self.concepts.corpora.jobs.values()]
        for source in (*sources, *(job.source for job in self.probes.stores.texts.jobs.values())):
            if isinstance(source, Task):
                context.will_read(source)
        self.downloads = context.downloads
        self.needs = Needs(config.compute)

    def table(self, name: str) -> str:
        return str(self.config.folder / "tables" / name)

    def figure(self, name: str) -> str:
        return str(self.config.folder / "figures" / name)

    def log(self, rule: str) -> str:
        """The log of a rule that runs once for the study."""
        return str(RESULTS / "logs" / rule / f"{self.config.study or 'default'}.log")

    def benchmark(self, rule: str) -> str:
        return str(RESULTS / "benchmarks" / rule / f"{self.config.study or 'default'}.tsv")

    @property
    def kept(self) -> list[str]:
        """Asked for by name, so that one that was removed as damaged is made again."""
        paths = [path for c in self.concepts.cells for path in (c.store.parent, c.clustering)]
        paths += [tagger.folder for tagger in self.concepts.taggers]
        paths += [path for fit in self.probes.fits.jobs.values() for path in fit.inputs]
        paths += [cell.folder for cell in self.probes.cells]
        paths += self.explorer.site.described
        return [str(path) for path in dict.fromkeys(paths)]

    @property
    def targets(self) -> list[str]:
        targets: list[str | Path] = []
        if self.concepts.cells:
            targets += [self.table("alignment.tsv"), self.table("concepts.tsv")]
        targets += [self.table(f"{n}.tsv") for n, cells in self.concepts.details.items() if cells]
        if any(cell.columns["labels"] for cell in self.concepts.cells):
            targets.append(self.figure("alignment.png"))
            targets += [self.paper.output] * self.config.report.paper
        if self.concepts.taggers:
            targets.append(self.table("taggers.tsv"))
        targets += self.probe_outputs.targets
        targets += self.explorer.targets
        return [str(target) for target in targets]


def _with_a_section(config: Config) -> Config:
    """A config with neither section runs whichever half each of its tasks suits."""
    if config.concepts or config.probes:
        return config
    kinds = {tasks.task_kind(task) for task in config.tasks.values()}
    return config.model_copy(
        update={
            "concepts": Concepts() if kinds - {"texts"} else None,
            "probes": Probes() if "texts" in kinds else None,
        }
    )
