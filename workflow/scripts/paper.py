from typing import TYPE_CHECKING

from conceptgrid.engine.running import running
from conceptgrid.stages.paper import write_paper

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    write_paper(job)
