"""The scoreboard's tables and figures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from conceptgrid.concepts.cells import Cell
from conceptgrid.concepts.dictionaries.jobs import Fit
from conceptgrid.concepts.held_out.jobs import Baselines, HeldOutSplit, RecoverLoss
from conceptgrid.engine.coordinates import Coordinates
from conceptgrid.engine.job import Job
from conceptgrid.engine.records import Step, step
from conceptgrid.engine.reports import Report
from conceptgrid.store.atomic import read_json

if TYPE_CHECKING:
    from conceptgrid.concepts.held_out.rivals import Contender

_MEASURES = "accuracy accuracy_low accuracy_high unseen_accuracy tag_f1 fvu loss_recovered span_f1"
_PATHS = ("held_out_pass", "held_out_corpus", "held_out_groups")
_VERDICTS = ("beats", "ties", "beaten_by")
_ENDS = [f"{x}_{end}" for x in ("unseen_accuracy", "tag_f1", "fvu") for end in ("low", "high")]
# What the two tables take for each cell, and what a figure takes.
_CELL_BYTES, _FIGURE_BYTES = 4000, 200_000
_OWN = ("algorithm", "clusters", "seed")


@dataclass(frozen=True)
class Scoreboard(Report):
    """How well each clustering and baseline tags, and rebuilds, words that it was not fitted to;
    and which of them differ, by paired 95% intervals."""

    RULE = "scoreboard"
    VERSION = 3

    cells: list[Cell]
    baselines: list[tuple[Coordinates, Baselines]]
    losses: list[tuple[Coordinates, RecoverLoss]]
    split: str | None
    passes: list[str]
    """The table names them, and they move when stores are removed and made again."""

    @classmethod
    def plan(
        cls,
        study: str,
        every: list[Cell],
        seed: int,
        split: str | None,
        word_probes: Mapping[str, Job],
    ) -> "Scoreboard":
        """Plan the table.

        Cells of the same scaled rows share baselines, and those of a model a loss job.
        `word_probes` has the jobs that score a study's word probes, under their `probe_key`.
        """
        scored = [(cell, cell.score) for cell in every if cell.score]
        words: dict[tuple[Any, ...], list[Cell]] = {}
        models: dict[tuple[Any, ...], list[Cell]] = {}
        for cell, _ in scored:
            words.setdefault(_shared(_place(cell), cell.fit), []).append(cell)
            if cell.columns.variant == "base":  # The others have no language head.
                models.setdefault((cell.fit.extraction.name, cell.columns.task), []).append(cell)
        baselines, losses = [], []
        for group in words.values():
            first, sized = group[0], [c.columns for c in group if c.columns["clusters"]]
            assert first.score
            # A method that has no K has no random centres to stand beside.
            draws = sorted({(each["clusters"], each["seed"]) for each in sized}, reverse=True)
            for some in dict.fromkeys([(), tuple(draws)]):
                job = Baselines.plan(first.fit, first.score.held_out, some, seed)
                baselines.append((_place(first), job.sharing(word_probes)))
        for group in models.values():
            assert group[0].score
            profiles = tuple({cell.profile.name: cell.profile for cell in group}.values())
            losses.append(
                (group[0].columns, RecoverLoss.plan(profiles, group[0].score.held_out.held.text))
            )
        passes = [str(score.held_out.held.output) for _, score in scored]
        return cls(study, [cell for cell, _ in scored], baselines, losses, split, passes)

    @property
    def files(self) -> list[str]:
        files = ["tables/scoreboard.tsv", "figures/scoreboard.png", "tables/comparisons.tsv"]
        return files if self.cells else []

    @property
    def stored(self) -> float:
        return super().stored + _FIGURE_BYTES + _CELL_BYTES * len(self.cells)

    @property
    def needs(self) -> list[Job]:
        shared: list[Job] = [job for _, job in (*self.baselines, *self.losses)]
        return [*(cell.score for cell in self.cells if cell.score), *shared]

    @property
    def steps(self) -> list[Step]:
        steps = [step(job, "baselines", at, "variant", "layer") for at, job in self.baselines]
        return steps + [step(job, "loss recovered", at, "variant") for at, job in self.losses]

    def write(self) -> None:
        import pandas as pd

        from conceptgrid.concepts.held_out.ranking import best_rows
        from conceptgrid.concepts.reports import scoreboard_comparisons as comparisons
        from conceptgrid.concepts.reports.scoreboard_figure import draw_scoreboard

        recovered = {k: v for _, job in self.losses for k, v in read_json(job.output).items()}
        baselines: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
        for at, job in self.baselines:
            own = (at | _packed(x) | _about(job.fit, job.held_out) for x in read_json(job.output))
            baselines.setdefault(_shared(at, job.fit), []).extend(own)
        rows = []
        for cell in self.cells:
            assert cell.score
            row = cell.columns | _packed(read_json(cell.score.output)["measures"])
            row["loss_recovered"] = recovered.get(cell.profile.name)
            rows.append(row | _about(cell.fit, cell.score.held_out))
        columns = [*self.cells[0].columns, "baseline", *_MEASURES.split(), "words"]
        columns += ["held_out_words", "split", "scale", "validation_accuracy", "chosen_on", "best"]
        columns += [*_VERDICTS, *_PATHS, *_ENDS]
        types: dict[str, Any] = dict.fromkeys(_OWN[1:], "Int64")
        types |= dict.fromkeys([*_MEASURES.split(), *_ENDS, "validation_accuracy"], float)
        types |= dict.fromkeys(["baseline", "chosen_on", *_VERDICTS, *_PATHS], object)
        every = [*rows, *(row for own in baselines.values() for row in own)]
        table = pd.DataFrame(every, columns=columns).astype(types).round(6)
        table = table.assign(split=self.split, best=best_rows(table))
        for row, is_best in zip(rows, table["best"], strict=False):
            row["best"] = is_best
        compared = comparisons.comparisons_table(_contenders(self.cells, rows, baselines))
        verdicts = comparisons.baseline_verdicts(compared)
        found = [verdicts.get(comparisons.cell_key(row), {}) for row in rows]
        for key in _VERDICTS:
            table[key] = pd.Series([each.get(key) for each in found], dtype=object)
        self.save("scoreboard", table)
        self.save("comparisons", compared)
        draw_scoreboard(table, self.folder / self.files[1])


@dataclass(frozen=True)
class ComparisonsFigure(Report):
    """How far the best cell is ahead of its rivals and baselines, with paired 95% intervals."""

    RULE = "comparisons_figure"

    scoreboard: Scoreboard

    @property
    def files(self) -> list[str]:
        return ["figures/comparisons.png"] if self.scoreboard.cells else []

    @property
    def needs(self) -> list[Job]:
        return [self.scoreboard]

    @property
    def stored(self) -> float:
        return _FIGURE_BYTES

    def write(self) -> None:
        from conceptgrid.concepts.reports.scoreboard_differences import draw_differences

        draw_differences(self.read("comparisons"), self.outputs[0])


def comparing(cells: Sequence[Cell]) -> Iterator[str]:
    """Yield the sentences of a study's methods on how its scored cells were compared."""
    seeds: dict[tuple[Any, ...], int] = {}
    for cell in cells:
        if cell.fit.seeded:
            place = tuple(cell.columns.without("seed").values())
            seeds[place] = seeds.get(place, 0) + 1
    several, single = max(seeds.values(), default=1) > 1, 1 in seeds.values()
    widened = ", widened in quadrature by Welch's interval over the seeds" if several else ""
    yield (
        f"Settings and baselines were compared by a paired bootstrap{widened}. Two tied if the 95% "
        "interval of their difference held zero, with no correction for multiple comparisons."
    )
    if single:
        yield "Where a method had one seed, its intervals leave out the variation between fits."


def _packed(row: dict[str, Any]) -> dict[str, Any]:
    """Hold a row's resamples as arrays, which take an eighth of the memory of lists."""
    return row | {key: np.array(row[key], np.float32) for key in row if key.endswith("_resamples")}


def _contenders(
    cells: list[Cell],
    rows: list[dict[str, Any]],
    baselines: dict[tuple[Any, ...], list[dict[str, Any]]],
) -> list["Contender"]:
    """Gather each cell's seeds, and the baselines that were fitted to the same scaled rows."""
    from conceptgrid.concepts.held_out.rivals import Contender

    fitted: dict[tuple[Any, ...], dict[tuple[str, int | None], Contender]] = {}
    for shared, own in baselines.items():
        for row in own:
            if row["baseline"] != "control-task":  # It is scored on tags of its own.
                place = {key: row.get(key) for key in (*cells[0].columns, "baseline")}
                key = (row["baseline"], row.get("clusters"))
                fitted.setdefault(shared, {}).setdefault(key, Contender(place)).rows.append(row)
    found: dict[tuple[Any, ...], Contender] = {}
    for cell, row in zip(cells, rows, strict=True):
        at, beside = cell.columns.without("seed"), fitted.get(_shared(_place(cell), cell.fit), {})
        rivals = [each for (_, k), each in beside.items() if k in (None, at["clusters"])]
        found.setdefault((*at.values(),), Contender(at, [], cell.depth, rivals)).rows.append(row)
    return list(found.values())


def _place(cell: Cell) -> Coordinates:
    return cell.columns.without(*_OWN)


def _shared(place: dict[str, Any], fit: Fit) -> tuple[Any, ...]:
    """Return what the clusterings that stand beside the same baselines have in common."""
    return (*place.values(), fit.selection.fingerprint, fit.scale)


def _about(fit: Fit, held_out: HeldOutSplit) -> dict[str, str | None]:
    jobs = (held_out.held, held_out.held_tags, held_out.groups)
    paths = (str(job.output) if job else None for job in jobs)
    return {"scale": fit.scale or "none"} | dict(zip(_PATHS, paths, strict=True))
