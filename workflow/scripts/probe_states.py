from typing import TYPE_CHECKING

from conceptgrid.engine.running import running
from conceptgrid.stages.probe_features import extract_states

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    extract_states(job)
