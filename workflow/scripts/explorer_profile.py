from typing import TYPE_CHECKING

from conceptgrid.stages.explorer_profile import profile
from conceptgrid.stages.running import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    profile(job)
