from typing import TYPE_CHECKING

from conceptgrid.stages.cluster import fit_kmeans
from conceptgrid.stages.running import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    fit_kmeans(job)
