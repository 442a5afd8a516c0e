"""The config's `compute:` section. Nothing in it is part of a result's fingerprint."""

from typing import Annotated

from pydantic import Field, PositiveInt

from conceptgrid.engine.section import Section

SlurmName = Annotated[str, Field(pattern=r"^\w[\w.,@+-]*$")]


class Compute(Section):
    """Where jobs run, and how the work is divided among them."""

    account: SlurmName | None = None
    """The SLURM account. Default: the user's own."""
    cpu_partition: SlurmName | None = None
    """The SLURM partition for jobs without a GPU. Default: the cluster's."""
    gpu_partition: SlurmName | None = None
    """The SLURM partition for jobs with a GPU. Default: the cluster's."""
    gpu: bool | None = None
    """Give GPUs to the jobs that gain by them. Default: if `gpu_partition` or `gres` is set, or
    if the run is local and the machine has one."""
    gres: Annotated[str, Field(pattern=r"^gpu(:[A-Za-z_][\w.]*|:\d+[A-Za-z][\w.]*)?$")] | None = (
        None
    )
    """Ask SLURM for GPUs with `--gres` and not `--gpus`: `gpu`, or with a type, `gpu:a100`."""
    threads: PositiveInt | None = None
    """Threads of a large job. Default: 8, or the cores of the machine that starts the run."""
    max_minutes: PositiveInt = 1440
    """The most time that a job asks for. Extraction and tuning resume after a time-out."""
    max_memory_mb: PositiveInt | None = None
    """The most memory that a job asks for."""
    shard_words: PositiveInt = 500_000
    """A longer corpus is extracted in separate jobs of about this many words."""
    separate_restarts: bool = False
    """Run each restart of K-Means as a job of its own."""

    @property
    def uses_gpu(self) -> bool:
        return bool(self.gpu_partition or self.gres) if self.gpu is None else self.gpu
