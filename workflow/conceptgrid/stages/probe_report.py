"""Gather the fitted probes into tables, figures and a folder of the best."""

from pathlib import Path

from conceptgrid.plan.probe_outputs import ProbeOutputs
from conceptgrid.probes.stored import read_probe, write_probe
from conceptgrid.report import probe_tables
from conceptgrid.store.atomic import atomic
from conceptgrid.store.parquet import read_columns
from conceptgrid.store.tables import read_table, write_table


def write_tables(outputs: ProbeOutputs) -> None:
    tables = probe_tables.of_cells(outputs.cells) | probe_tables.of_scored(outputs.scored)
    for name, table in tables.items():
        write_table(table, outputs.table(name))
    scores = tables["probes"]
    best = scores[scores["best"]].drop_duplicates(["model", "task"])
    with atomic(outputs.best) as folder:
        for row in best.itertuples():
            write_probe(folder / outputs.pairs[row.model, row.task], read_probe(Path(row.probe)))


def draw_figures(outputs: ProbeOutputs) -> None:
    from conceptgrid.probes.figures.overview import draw_overview
    from conceptgrid.probes.figures.paper import DRAW

    names = ("probes", "probe_trials", "probe_confusion")
    tables = [read_table(outputs.table(name)) for name in names]
    for (model, task), name in outputs.pairs.items():
        own = (table[(table["model"] == model) & (table["task"] == task)] for table in tables)
        draw_overview(*own, path=outputs.figure(f"probes-{name}"))
    for each in outputs.drawings:
        columns, notes = read_columns(each.analysis, "probe")
        write_table(table := columns.to_pandas(), outputs.table(each.name))
        DRAW[each.kind](table, notes, each.title, outputs.figure(each.name))
