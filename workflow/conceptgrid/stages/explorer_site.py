"""Build the explorer."""

from importlib.metadata import version

from conceptgrid.explorer.concepts import add_cells
from conceptgrid.explorer.probes import add_probes, add_rankings
from conceptgrid.explorer.site import Site, render
from conceptgrid.plan.explorer import Explorer
from conceptgrid.report.costs import costs_table
from conceptgrid.store.atomic import atomic
from conceptgrid.store.formats import stamp
from conceptgrid.store.tables import read_table, write_table

# Of no use away from the results folder, and the explorer may be sent on.
_PATHS = ["clustering", "store", "corpus", "profile", "probe", "examples"]


def build_explorer(plan: Explorer) -> None:
    write_table(costs_table(plan.benchmarks), plan.table("costs"))
    # The page has the names already, and their table can be larger than all the others.
    tables = [p for p in (*plan.shown_tables, plan.table("costs")) if p.stem != "concept_names"]
    with atomic(plan.files) as folder:
        site = Site(folder)
        site.add_code()
        for path in tables:
            site.add_table(path, read_table(path).drop(columns=_PATHS, errors="ignore"))
        keys = set(read_table(plan.table("concept_names"))["key"]) if plan.cells else set()
        study = {
            "cells": add_cells(site, plan.cells),
            "probes": add_probes(site, plan.probes),
            "rankings": add_rankings(site, plan.joined, plan.cells),
            "names": stamp("names") | {"names": plan.names},
            "unusedNames": [key for key in plan.names if key not in keys],
        }
        site.add("study", study | {"tables": [path.stem for path in tables]})
    page = render("index.html", study=plan.study, version=version("conceptgrid"))
    with atomic(plan.page) as scratch:
        scratch.write_text(page, encoding="utf-8")
