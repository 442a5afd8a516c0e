from typing import TYPE_CHECKING

from conceptgrid.stages.running import running
from conceptgrid.stages.workflow import download

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake):
    download(snakemake.params.downloads)
