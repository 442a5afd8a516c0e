from typing import TYPE_CHECKING

from conceptgrid.stages.probe_report import write_tables
from conceptgrid.stages.running import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    write_tables(job)
