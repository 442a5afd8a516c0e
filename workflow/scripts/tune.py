from typing import TYPE_CHECKING

from conceptgrid.engine.running import running
from conceptgrid.stages.tune import tune_tagger

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    tune_tagger(job)
