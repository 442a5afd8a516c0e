from typing import TYPE_CHECKING

from conceptgrid.stages.probe_fit import fit_probe
from conceptgrid.stages.running import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    fit_probe(job, snakemake.threads)
