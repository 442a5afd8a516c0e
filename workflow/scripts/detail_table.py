from pathlib import Path
from typing import TYPE_CHECKING

from conceptgrid.engine.running import running
from conceptgrid.stages.tables import write_detail_table

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake):
    write_detail_table(snakemake.params.cells, Path(snakemake.output.table))
