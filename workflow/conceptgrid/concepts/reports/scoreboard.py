"""The scoreboard's table and figure."""

from dataclasses import dataclass
from typing import Any

from conceptgrid.concepts.cells import Cell
from conceptgrid.concepts.dictionaries.jobs import Fit
from conceptgrid.concepts.held_out.jobs import Baselines, HeldOutSplit, RecoverLoss
from conceptgrid.engine.coordinates import Coordinates
from conceptgrid.engine.job import Job
from conceptgrid.engine.records import Step, step
from conceptgrid.engine.reports import Report
from conceptgrid.store.atomic import read_json

_MEASURES = "accuracy accuracy_low accuracy_high unseen_accuracy tag_f1 fvu loss_recovered span_f1"
_PATHS = ("held_out_pass", "held_out_corpus", "held_out_groups")
_CHOICE = "validation_accuracy chosen_on best beats ties beaten_by"
_OWN = ("algorithm", "clusters", "seed")


@dataclass(frozen=True)
class Scoreboard(Report):
    """How well each clustering and baseline tags, and rebuilds, words that it was not fitted to."""

    RULE = "scoreboard"
    VERSION = 2

    cells: list[Cell]
    baselines: list[tuple[Coordinates, Baselines]]
    losses: list[tuple[Coordinates, RecoverLoss]]
    split: str | None
    passes: list[str]
    """The table names them, and they move when stores are removed and made again."""

    @classmethod
    def plan(cls, study: str, every: list[Cell], seed: int, split: str | None) -> "Scoreboard":
        """Plan the table.

        Cells of the same scaled rows share baselines, and those of a layer a loss job.
        """
        scored = [(cell, cell.score) for cell in every if cell.score]
        words: dict[tuple[Any, ...], list[Cell]] = {}
        layers: dict[tuple[Any, ...], list[Cell]] = {}
        for cell, _ in scored:
            words.setdefault(_shared(_place(cell), cell.fit), []).append(cell)
            if cell.columns.variant == "base":  # The others have no language head.
                layers.setdefault((cell.fit.store, cell.columns.task), []).append(cell)
        baselines, losses = [], []
        for group in words.values():
            first, sized = group[0], [c.columns for c in group if c.columns["clusters"]]
            assert first.score
            # A method that has no K has no random centres to stand beside.
            draws = sorted({(each["clusters"], each["seed"]) for each in sized}, reverse=True)
            for some in dict.fromkeys([(), tuple(draws)]):
                job = Baselines.plan(first.fit, first.score.held_out, some, seed)
                baselines.append((_place(first), job))
        for group in layers.values():
            assert group[0].score
            profiles = tuple({cell.profile.name: cell.profile for cell in group}.values())
            losses.append(
                (group[0].columns, RecoverLoss.plan(profiles, group[0].score.held_out.held.text))
            )
        passes = [str(score.held_out.held.output) for _, score in scored]
        return cls(study, [cell for cell, _ in scored], baselines, losses, split, passes)

    @property
    def files(self) -> list[str]:
        return ["tables/scoreboard.tsv", "figures/scoreboard.png"] if self.cells else []

    @property
    def needs(self) -> list[Job]:
        shared: list[Job] = [job for _, job in (*self.baselines, *self.losses)]
        return [*(cell.score for cell in self.cells if cell.score), *shared]

    @property
    def steps(self) -> list[Step]:
        named: dict[str, list[Any]] = {"baselines": self.baselines, "loss recovered": self.losses}
        return [
            step(job, name, at, "variant", "layer") for name in named for at, job in named[name]
        ]

    def write(self) -> None:
        import pandas as pd

        from conceptgrid.concepts.held_out.ranking import against_baselines, best_rows
        from conceptgrid.concepts.reports.scoreboard_figure import draw_scoreboard

        recovered = {k: v for _, job in self.losses for k, v in read_json(job.output).items()}
        baselines: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
        for at, job in self.baselines:
            own = (at | row | _about(job.fit, job.held_out) for row in read_json(job.output))
            baselines.setdefault(_shared(at, job.fit), []).extend(own)
        rows = []
        for cell in self.cells:
            assert cell.score
            row = cell.columns | read_json(cell.score.output)["measures"]
            row |= against_baselines(row, baselines[_shared(_place(cell), cell.fit)])
            row["loss_recovered"] = recovered.get(cell.profile.name)
            rows.append(row | _about(cell.fit, cell.score.held_out))
        rows += [row for own in baselines.values() for row in own]
        columns = [*self.cells[0].columns, "baseline", *_MEASURES.split()]
        columns += ["words", "held_out_words", "split", "scale", *_CHOICE.split(), *_PATHS]
        types: dict[str, Any] = dict.fromkeys([*_MEASURES.split(), "validation_accuracy"], float)
        types |= dict.fromkeys(_OWN[1:], "Int64")
        types |= dict.fromkeys(["baseline", "chosen_on", "beats", "ties", "beaten_by"], object)
        types |= dict.fromkeys(_PATHS, object)
        table = pd.DataFrame(rows, columns=columns).astype(types).round(6)
        self.save("scoreboard", table := table.assign(split=self.split, best=best_rows(table)))
        draw_scoreboard(table, self.folder / self.files[1])


def _place(cell: Cell) -> Coordinates:
    return cell.columns.without(*_OWN)


def _shared(place: dict[str, Any], fit: Fit) -> tuple[Any, ...]:
    """Return what the clusterings that stand beside the same baselines have in common."""
    return (*place.values(), fit.selection.fingerprint, fit.scale)


def _about(fit: Fit, held_out: HeldOutSplit) -> dict[str, str | None]:
    jobs = (held_out.held, held_out.held_tags, held_out.groups)
    paths = (str(job.output) if job else None for job in jobs)
    return {"scale": fit.scale or "none"} | dict(zip(_PATHS, paths, strict=True))
