from typing import TYPE_CHECKING

from conceptgrid.engine.running import running
from conceptgrid.stages.probe_analyses import analyse

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    analyse(job, snakemake.threads)
