from typing import TYPE_CHECKING

from conceptgrid.engine.running import running
from conceptgrid.stages.corpus import write_corpus

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    write_corpus(job)
