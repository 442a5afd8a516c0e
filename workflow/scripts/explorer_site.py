from typing import TYPE_CHECKING

from conceptgrid.engine.running import running
from conceptgrid.stages.explorer_site import build_explorer

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    build_explorer(job)
