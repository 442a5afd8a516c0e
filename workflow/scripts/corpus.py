from typing import TYPE_CHECKING

from conceptgrid.stages.corpus import write_corpus
from conceptgrid.stages.running import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    write_corpus(job)
