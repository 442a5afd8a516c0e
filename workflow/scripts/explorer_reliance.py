from typing import TYPE_CHECKING

from conceptgrid.engine.running import running
from conceptgrid.stages.explorer_reliance import rely

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    rely(job)
