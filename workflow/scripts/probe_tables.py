from typing import TYPE_CHECKING

from conceptgrid.engine.running import running
from conceptgrid.stages.probe_report import write_tables

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    write_tables(job)
