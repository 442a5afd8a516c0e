"""The figure that sets models of different depths side by side."""

import math
from dataclasses import dataclass
from typing import Any, Self

from conceptgrid.concepts.reports.scoreboard import Scoreboard
from conceptgrid.concepts.reports.tables import AlignmentTable
from conceptgrid.engine.coordinates import AXES
from conceptgrid.engine.job import Job
from conceptgrid.engine.reports import Report
from conceptgrid.probes.reports import ProbeTables

# Each table has a query for its rows, the column that is drawn, and the label of the axis.
_PANELS = {
    "alignment": ("matching == 'token'", "alignment", "Aligned concepts"),
    "scoreboard": ("baseline.isna()", "accuracy", "Held-out accuracy of concepts"),
    "probes": ("baseline.isna() and split == 'test'", "accuracy", "Test accuracy of probes"),
}
# The free axes give the panels and their lines, or are averaged. The others keep one value.
_FREE = ("model", "variant", "task", "layer", "seed", "baseline")
_FIXED = [*(axis for axis in AXES if axis not in _FREE), "theta"]


@dataclass(frozen=True)
class DepthFigure(Report):
    """The models' scores by relative depth, for the first value of each other setting."""

    RULE = "depth_figure"

    tables: dict[str, Report]
    depths: dict[str, int]

    @classmethod
    def plan(cls, study: str, scores: AlignmentTable, held: Scoreboard, fits: ProbeTables) -> Self:
        """Plan a panel for each task of each table that has several models."""
        sources: dict[str, tuple[Report, dict[str, Any]]] = {
            name: (table, {c.columns["model"]: c.fit.extraction.model for c in cells})
            for name, table in (("alignment", scores), ("scoreboard", held))
            if (cells := [cell for cell in table.cells if cell.columns["labels"]])
        }
        probed = {cell.columns["model"]: cell.fit.reading.examples.model for cell in fits.cells}
        sources = {k: v for k, v in (sources | {"probes": (fits, probed)}).items() if len(v[1]) > 1}
        depths = {name: m.size.depth for _, own in sources.values() for name, m in own.items()}
        return cls(study, {name: table for name, (table, _) in sources.items()}, depths)

    @property
    def files(self) -> list[str]:
        return ["figures/models.png"] if self.tables else []

    @property
    def needs(self) -> list[Job]:
        return list(self.tables.values())

    def write(self) -> None:
        from matplotlib.lines import Line2D
        from matplotlib.ticker import PercentFormatter

        from conceptgrid.concepts.reports.alignment_figure import VARIANTS, looks_of
        from conceptgrid.store.figures import GREY, figure

        panels = []
        for name in self.tables:
            which, measure, label = _PANELS[name]
            table = self.read(name).query(which).dropna(subset=measure)
            for task, rows in table.groupby("task", sort=False):
                for key in rows.columns.intersection(_FIXED):
                    rows = rows[rows[key] == rows[key].iloc[0]]
                method = rows["classifier" if name == "probes" else "algorithm"].iloc[0]
                panels.append((rows, measure, label, f"{task}, {method}"))
        columns = min(3, len(panels)) or 1
        lines, looks = math.ceil(len(panels) / columns) or 1, looks_of(self.depths)
        keys = {f"{name} ({self.depths[name]} layers)": look for name, look in looks.items()}
        with figure(self.outputs[0], 1.9 + 3 * columns, 0.2 + 2.6 * lines) as drawn:
            for number, (rows, measure, label, title) in enumerate(panels, 1):
                axes = drawn.add_subplot(lines, columns, number)
                rows = rows.assign(variant=rows.get("variant", "base"))
                for (model, variant), line in rows.groupby(["model", "variant"], sort=False):
                    means = line.groupby("layer")[measure].mean()
                    style = VARIANTS[variant]
                    axes.plot(
                        means.index / max(1, self.depths[model]), means, **looks[model] | style
                    )
                    keys[variant] = {"color": GREY, "marker": "o"} | style
                axes.set(title=title, xlabel="Relative depth", ylabel=label, xlim=(-0.04, 1.04))
                axes.xaxis.set_major_formatter(PercentFormatter(1))
            handles = [Line2D([], [], **look) for look in keys.values()]
            drawn.legend(handles, keys, loc="outside right center", handlelength=3)
