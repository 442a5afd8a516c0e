"""Every rule's script. What a job does is in its class's `run`."""

from typing import TYPE_CHECKING

from conceptgrid.engine.execution.script import run

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

run(snakemake)
