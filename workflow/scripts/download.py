from typing import TYPE_CHECKING

from conceptgrid.engine.running import running
from conceptgrid.study.workflow import download

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake):
    download(snakemake.params.downloads)
