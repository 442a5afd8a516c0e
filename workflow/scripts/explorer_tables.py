from typing import TYPE_CHECKING

from conceptgrid.engine.running import running
from conceptgrid.stages.explorer_tables import write_concept_tables

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    write_concept_tables(job)
