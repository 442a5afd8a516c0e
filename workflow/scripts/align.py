from typing import TYPE_CHECKING

from conceptgrid.stages.align import align
from conceptgrid.stages.running import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    align(job)
