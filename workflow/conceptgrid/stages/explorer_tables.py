"""Write the tables that the explorer and `conceptgrid explain` read."""

import logging

from conceptgrid.plan.explorer import Explorer
from conceptgrid.report import concept_tables
from conceptgrid.store.tables import write_table

log = logging.getLogger(__name__)


def write_concept_tables(site: Explorer) -> None:
    names = concept_tables.names_table(site.cells, site.names)
    keys = set(names["key"])
    if lost := [repr(entry["name"]) for key, entry in site.names.items() if key not in keys]:
        log.warning(
            f"Warning: {len(lost)} of the {len(site.names)} names in report.names are not used, as "
            f"no concept of this study has the same members: {', '.join(lost[:5])}"
            + (" and others." if len(lost) > 5 else ".")
        )
    write_table(names, site.table("concept_names"))
    write_table(concept_tables.assignment_table(site.cells), site.table("assignment"))
    write_table(concept_tables.stability_table(site.cells), site.table("stability"))
    if site.joined:
        write_table(concept_tables.reliance_table(site.joined, names), site.table("reliance"))
