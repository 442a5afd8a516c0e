from pathlib import Path
from typing import TYPE_CHECKING

from conceptgrid.concepts.figures import draw_alignment
from conceptgrid.engine.running import running
from conceptgrid.store.tables import read_table

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake):
    draw_alignment(read_table(Path(snakemake.input.table)), Path(snakemake.output.png))
