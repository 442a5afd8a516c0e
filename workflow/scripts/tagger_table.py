from pathlib import Path
from typing import TYPE_CHECKING

from conceptgrid.engine.running import running
from conceptgrid.stages.tables import write_tagger_table

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake):
    write_tagger_table(snakemake.params.taggers, Path(snakemake.output.table))
