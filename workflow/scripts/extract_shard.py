from typing import TYPE_CHECKING

from conceptgrid.stages.extract import extract_shard
from conceptgrid.stages.running import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    extract_shard(job)
