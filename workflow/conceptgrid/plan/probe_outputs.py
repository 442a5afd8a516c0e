"""The files that a study's probes end in."""

from pathlib import Path

from conceptgrid.plan.probes import ProbePlan


class ProbeOutputs:
    def __init__(self, probes: ProbePlan, folder: Path) -> None:
        self.folder = folder
        self.cells, self.scored = probes.cells, probes.scored
        self.drawings, self.pairs = probes.drawings, probes.pairs

    def table(self, name: str) -> Path:
        return self.folder / "tables" / f"{name}.tsv"

    def figure(self, name: str) -> Path:
        return self.folder / "figures" / f"{name}.png"

    @property
    def best(self) -> Path:
        """Holds a copy of the best probe of each model and task."""
        return self.folder / "probes" / "best"

    @property
    def tables(self) -> list[Path]:
        names = ["probes", "probe_confusion", "probe_trials", "probe_texts"] if self.cells else []
        if any(each.target is not None for each in self.scored):
            names.append("probe_transfer")
        if any(each.target is None for each in self.scored):
            names.append("probe_sentences")
        return [self.table(name) for name in names]

    @property
    def figures(self) -> list[Path]:
        names = [f"probes-{name}" for name in self.pairs.values()]
        return [self.figure(name) for name in names + [each.name for each in self.drawings]]

    @property
    def figure_tables(self) -> list[Path]:
        return [self.table(each.name) for each in self.drawings]

    @property
    def targets(self) -> list[Path]:
        return [*self.tables, *self.figures, self.best] if self.cells else []

    @property
    def fitted(self) -> list[Path]:
        """All that the tables are made from."""
        paths = [path for cell in self.cells for path in (cell.folder, cell.examples)]
        paths += [path for each in self.scored for path in (each.scores, each.examples)]
        return list(dict.fromkeys(paths))

    def __repr__(self) -> str:
        return repr(vars(self))


def twins(paths: list[Path], suffix: str) -> list[str]:
    """Each path's copy in another format."""
    return [str(path.with_suffix(suffix)) for path in paths]
