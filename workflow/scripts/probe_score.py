from typing import TYPE_CHECKING

from conceptgrid.stages.probe_fit import score_texts
from conceptgrid.stages.running import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    score_texts(job)
