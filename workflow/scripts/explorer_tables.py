from typing import TYPE_CHECKING

from conceptgrid.stages.explorer_tables import write_concept_tables
from conceptgrid.stages.running import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    write_concept_tables(job)
