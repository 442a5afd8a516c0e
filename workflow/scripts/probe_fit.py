from typing import TYPE_CHECKING

from conceptgrid.engine.running import running
from conceptgrid.stages.probe_fit import fit_probe

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    fit_probe(job, snakemake.threads)
