from typing import TYPE_CHECKING

from conceptgrid.stages.probe_analyses import analyse
from conceptgrid.stages.running import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    analyse(job, snakemake.threads)
