from typing import TYPE_CHECKING

from conceptgrid.stages.probe_features import prepare
from conceptgrid.stages.running import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    prepare(job)
