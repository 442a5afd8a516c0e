from pathlib import Path
from typing import TYPE_CHECKING

from conceptgrid.report.alignment import draw_alignment
from conceptgrid.report.tables import read_table
from conceptgrid.stages.running import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake):
    draw_alignment(read_table(Path(snakemake.input.table)), Path(snakemake.output.png))
