from typing import TYPE_CHECKING

from conceptgrid.stages.probe_features import extract_states
from conceptgrid.stages.running import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    extract_states(job)
