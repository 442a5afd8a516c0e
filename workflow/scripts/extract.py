from typing import TYPE_CHECKING

from conceptgrid.engine.running import running
from conceptgrid.stages.extract import extract

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    extract(job)
