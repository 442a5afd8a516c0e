"""How much of the disk results take, and whether those that are due will fit."""

import os
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from conceptgrid.engine.cost import MB
from conceptgrid.engine.job import Job
from conceptgrid.store.atomic import nearest_existing, partial_path


def shortages(jobs: Iterable[Job]) -> Iterator[str]:
    """Name each disk that cannot hold what these jobs have yet to write.

    The largest need for scratch space counts once. Any folder of results may be a link to another
    disk.
    """
    needed, scratch, folders = Counter[Path](), Counter[Path](), dict[int, Path]()
    for job in (job for job in jobs if job.outputs):
        folder = nearest_existing(job.output.parent)
        folder = folders.setdefault(folder.stat().st_dev, folder)
        # A job goes on with its unfinished work, and one that is forced replaces its result.
        written = sum(map(size_of, (*job.outputs, partial_path(job.output))))
        needed[folder] += max(0, int(job.stored) - written)
        scratch[folder] = max(scratch[folder], int(job.scratch))
    for folder, size in (needed + scratch).items():
        if size > (free := shutil.disk_usage(folder).free):
            yield (
                f"The results will not fit: they need about {size / MB:,.0f} MB of disk at "
                f"{folder.resolve()}, and {free / MB:,.0f} are free. Try `conceptgrid "
                "clean`, `storage: float16`, fewer layers or words, or a link from results/ to a "
                "larger disk."
            )


def size_of(path: Path) -> int:
    files = [Path(top, name) for top, _, names in os.walk(path) for name in names]
    total = 0
    for file in files if path.is_dir() else [path]:
        with suppress(OSError):  # It is not there, or a job has moved it.
            total += file.lstat().st_size
    return total
