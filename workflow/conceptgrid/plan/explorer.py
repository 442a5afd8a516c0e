"""The explorer, and the jobs and tables that only it and `conceptgrid explain` need."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from conceptgrid.concepts.stored.names import Names, read_names
from conceptgrid.engine.cost import Cost, table_work
from conceptgrid.engine.job import Stage
from conceptgrid.fingerprint import fingerprint
from conceptgrid.plan.clusterings import Align
from conceptgrid.plan.concepts import Cell, ConceptPlan
from conceptgrid.plan.explorer_jobs import Profile, Rely
from conceptgrid.plan.measured import benchmark_files
from conceptgrid.plan.probe_jobs import FitProbe
from conceptgrid.plan.probes import ProbeCell, ProbePlan
from conceptgrid.probes.config import POOLED
from conceptgrid.study.config import Config

Columns = dict[str, Any]


@dataclass(frozen=True)
class Shown:
    """A cell of the grid of concepts, with what describes it."""

    columns: Columns
    align: Align
    profile: Profile


@dataclass(frozen=True)
class Joined:
    """A cell of the grid of concepts, and the places of the job's probes."""

    cell: Shown
    probes: tuple[Columns, ...]
    job: Rely


@dataclass(frozen=True)
class Explorer:
    """What the study's own jobs are given. Their outputs have fixed paths."""

    VERSION: ClassVar[int] = 2

    study: str | None
    folder: Path
    names: Names
    cells: list[Shown] = field(default_factory=list)
    probes: list[ProbeCell] = field(default_factory=list)
    joined: list[Joined] = field(default_factory=list)
    benchmarks: dict[Path, Columns] = field(default_factory=dict)
    """Snakemake's measurements of each job that takes time, with its place in the grid."""

    def table(self, name: str) -> Path:
        return self.folder / "tables" / f"{name}.tsv"

    @property
    def page(self) -> Path:
        return self.folder / "report" / "index.html"

    @property
    def files(self) -> Path:
        """The page's scripts, styles and data."""
        return self.page.parent / "explorer"

    @property
    def concept_tables(self) -> list[Path]:
        names = ["concept_names", "assignment", "stability", *["reliance"] * bool(self.joined)]
        return [self.table(name) for name in names if self.cells]

    @property
    def described(self) -> list[Path]:
        """All that `concept_tables` are made from."""
        jobs = [job for cell in self.cells for job in (cell.align, cell.profile)]
        paths = [job.output for job in (*jobs, *(each.job for each in self.joined))]
        return list(dict.fromkeys([*paths, *(cell.align.clustering for cell in self.cells)]))

    @property
    def shown_tables(self) -> list[Path]:
        names = ["alignment"] * bool(self.cells)
        names += ["probes", "probe_trials", "probe_confusion"] * bool(self.probes)
        return [*map(self.table, names), *self.concept_tables]

    @property
    def sources(self) -> list[Path]:
        """All that the page is made from, beside `shown_tables`."""
        words = [p for c in self.cells for p in (c.align.tags.output, c.profile.store.parent)]
        probes = [path for cell in self.probes for path in (cell.folder, cell.examples)]
        return list(dict.fromkeys([*self.described, *words, *probes]))

    @property
    def cost(self) -> Cost:
        fits = [cell.profile.fit for cell in self.cells]
        words = sum({fit.extraction.activations.text.name: fit.rows or 0 for fit in fits}.values())
        return table_work(words + sum(cell.columns["clusters"] for cell in self.cells))

    @property
    def fingerprint(self) -> str:
        """Tells Snakemake when the fixed outputs must be made again."""
        grid = [(cell.columns, cell.align.name, cell.profile.name) for cell in self.cells]
        probes = [(cell.columns, cell.folder.name) for cell in self.probes]
        joined = [each.job.name for each in self.joined]
        return fingerprint(self.VERSION, self.names, grid, probes, joined)


class ExplorerPlan:
    def __init__(self, config: Config, concepts: ConceptPlan, probes: ProbePlan) -> None:
        self.profiles = Stage[Profile]()
        self.reliances = Stage[Rely]()
        self._concepts, self._probes, self._seed = concepts, probes, config.seeds[0]
        names = read_names(config.report.names) if config.report.names else {}
        self.site = site = Explorer(config.study, config.folder, names)
        self.targets: list[Path] = []
        if config.report.explorer:
            site.cells.extend(map(self._show, concepts.cells))
            site.probes.extend(probes.cells)
            site.joined.extend(self._join())
            site.benchmarks.update(benchmark_files(concepts, probes))
            self.targets = [*site.concept_tables, site.page]

    def _show(self, cell: Cell) -> Shown:
        clustering = self._concepts.clustering_of(cell)
        name = clustering.derived_name(fingerprint(Profile.VERSION, clustering.name))
        align = self._concepts.clusterings.alignments.jobs[cell.alignment.name]
        return Shown(cell.columns, align, self.profiles.add(Profile(name, clustering)))

    def _join(self) -> Iterator[Joined]:
        """Each whole-text probe of the first seed, with the first clustering of each concept task
        in its model and layer."""
        firsts: dict[tuple[str, int], dict[str, Shown]] = {}
        for cell in self.site.cells:
            fit = cell.profile.fit
            place = (fit.extraction.activations.model.fingerprint, fit.layer)
            firsts.setdefault(place, {}).setdefault(cell.columns["task"], cell)
        readers: dict[Any, list[tuple[Columns, FitProbe]]] = {}
        for probe in self.site.probes:
            fitted = self._probes.fits.jobs[probe.folder.name]
            whole = fitted.reading.recipe and fitted.reading.recipe.kind in (*POOLED, "pieces")
            if whole and fitted.baseline is None and probe.columns["seed"] == self._seed:
                place = (fitted.reading.examples.model.fingerprint, probe.columns["layer"])
                key = (place, probe.store, fitted.positive)
                readers.setdefault(key, []).append((probe.columns, fitted))
        for (place, *_), group in readers.items():
            columns, fits = zip(*group, strict=True)
            for cell in firsts.get(place, {}).values():
                parts = (cell.profile.name, [fit.name for fit in fits], self._seed)
                name = cell.profile.derived_name(fingerprint(Rely.VERSION, *parts))
                job = self.reliances.add(Rely(name, cell.profile, fits, self._seed))
                yield Joined(cell, columns, job)
