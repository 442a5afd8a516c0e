from typing import TYPE_CHECKING

from conceptgrid.stages.explorer_site import build_explorer
from conceptgrid.stages.running import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    build_explorer(job)
