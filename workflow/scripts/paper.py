from typing import TYPE_CHECKING

from conceptgrid.stages.paper import write_paper
from conceptgrid.stages.running import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    write_paper(job)
