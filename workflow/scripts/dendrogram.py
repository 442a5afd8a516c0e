from typing import TYPE_CHECKING

from conceptgrid.engine.running import running
from conceptgrid.stages.cluster import fit_dendrogram

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    fit_dendrogram(job)
