"""What every feature is planned from, and what planning gathers beside the jobs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from conceptgrid.engine.config import Compute
from conceptgrid.engine.memo import Memo
from conceptgrid.engine.only import Only


@dataclass
class Context:
    """The settings that all features share while they are planned, and what they gather."""

    real: bool
    """Whether planning may write and fetch. A dry run and a cluster's job do neither."""
    seeds: tuple[int, ...]
    data_seed: int
    compute: Compute
    only: Only = field(default_factory=Only)
    config_folders: tuple[Path, ...] = ()
    """The absolute folders of the config's files, with the last file's folder first."""
    study: str = ""
    """The study's name, which keeps its pins apart from those of others."""
    downloads: dict[str, Callable[[], object]] = field(default_factory=dict)
    """What to fetch before the first job, so that compute nodes need no network."""
    warnings: list[dict[str, str]] = field(default_factory=list)
    """The warnings about the data, as rows of the table of warnings."""

    @cached_property
    def memo(self) -> Memo:
        return Memo(write=self.real)
