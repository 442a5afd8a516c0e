"""The record of the files that conceptgrid wrote. It changes or deletes no others."""

import os
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import xxhash

from conceptgrid.engine.memo import Memo
from conceptgrid.engine.ownership.kept import keep, make_folder
from conceptgrid.errors import InputError
from conceptgrid.store.atomic import Move, placing, read_json, relocate, remove, write_json

# Snakemake adds this empty file to a job's folder.
_TIMESTAMP = ".snakemake_timestamp"


class WrittenFile(NamedTuple):
    """A file as it was written. While its times are the same, its content need not be read."""

    size: int
    digest: str
    times: str


class Ledger:
    """The files of one job, in a JSON file at `path` that names them from `root`.

    A file is entered before it gets its name, so a kill leaves none that is not accounted for.
    """

    def __init__(self, path: Path, root: Path) -> None:
        self.path, self._root = path, root
        self.outputs: set[Path] = set()
        """The files and folders that it was asked to write."""
        self.files: dict[Path, WrittenFile | None] = {}
        """Each file as it was written. A log that is still growing has None."""
        self.version = ""
        """The version of conceptgrid that wrote them."""
        # A ledger that is absent or damaged vouches for nothing, which is the safe side.
        with suppress(InputError, LookupError, TypeError, AttributeError):
            stored = read_json(path)
            self.version = stored["version"]
            self.outputs = {root / name for name in stored["outputs"]}
            self.files = {root / name: x and WrittenFile(*x) for name, x in stored["files"].items()}

    def owns(self, file: Path) -> bool:
        """Whether this is a file that the job wrote, unchanged."""
        if file not in self.files or not os.path.lexists(file):
            return False
        status, written = file.lstat(), self.files[file]
        if not stat.S_ISREG(status.st_mode):
            return False
        if written is None or _times(status) == written.times:
            return True
        return status.st_size == written.size and _digest(file) == written.digest

    def is_altered(self, outputs: Collection[Path], memo: Memo) -> bool:
        """Whether a file that the job wrote at these outputs is gone, or has another content.

        A link to the same content will do. A copy has other times, so the memo keeps its digest.
        """
        for file in (file for output in outputs for file in self.files_of(output)):
            if not file.is_file():
                return True
            times, written = _times(file.stat()), self.files[file]
            if written and times != written.times:
                digest = memo.get(["written", str(file), times], partial(_digest, file))
                if digest != written.digest:
                    return True
        return False

    def files_of(self, output: Path) -> list[Path]:
        return [file for file in self.files if file.is_relative_to(output)]

    def foreign_files(self, path: Path) -> list[Path]:
        """Return all at `path` or inside it that the job did not write, or that has changed."""
        own = self.files if path.is_dir() else ()
        folders = {folder for file in own for folder in file.parents}

        def within(path: Path) -> Iterator[Path]:
            if path in folders and _is_folder(path):
                for each in sorted(path.iterdir()):
                    yield from within(each)
            elif os.path.lexists(path) and not (self.owns(path) or path.name == _TIMESTAMP):
                yield path

        return list(within(path))

    def make_room(self, path: Path) -> None:
        """See to it that `path` can be removed and written with no loss to the user."""
        make_folder(path.parent)
        for file in self.foreign_files(path):
            keep(file)

    def recording(
        self, outputs: Collection[Path], shared: Collection[Path] = ()
    ) -> AbstractContextManager[None]:
        """Return a context within which these outputs are entered as they are finished.

        The folders among them that are `shared` may hold the user's files too, or be links. They
        are filled file by file, where any other folder is replaced whole.
        """

        def place(scratch: Path, path: Path, usual: Move) -> None:
            if path not in outputs:
                return usual(scratch, path)
            self.outputs.add(path)
            if path in shared:
                self.discard(self.files_of(path))
                self.place({path / f.relative_to(scratch): f for f in _files_in(scratch)})
            else:
                self.place({path: scratch})

        return placing(place)

    def place(self, sources: Mapping[Path, Path]) -> None:
        """Move each source to its key, and enter it there."""
        entered: dict[Path, WrittenFile] = {}
        for path, source in sources.items():
            self.make_room(path)
            remove(path)
            entered |= {path / f.relative_to(source): _written(f) for f in _files_in(source)}
        self.files = {f: x for f, x in self.files.items() if os.path.lexists(f)}
        self.files.update(entered)
        self.save()
        for path, source in sources.items():
            relocate(source, path)  # A link may lead to another disk.
        for file, written in entered.items():
            self.files[file] = written._replace(times=_times(file.lstat()))
        self.save()

    def enter_log(self, log: Path, growing: bool) -> None:
        self.files[log] = None if growing else _written(log)
        self.save()

    def discard(self, files: Iterable[Path]) -> None:
        """Delete those that are the job's own and unchanged, and the folders that this empties."""
        for file in filter(self.owns, files):
            remove(file, empty_parents=True)

    def save(self) -> None:
        def name(path: Path) -> str:
            return str(path.relative_to(self._root))

        files = {name(file): written for file, written in self.files.items()}
        stored = {"version": _version(), "outputs": sorted(map(name, self.outputs)), "files": files}
        write_json(self.path, stored)


@cache
def _version() -> str:
    return version("conceptgrid")


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _files_in(path: Path) -> list[Path]:
    return sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]


def _written(file: Path) -> WrittenFile:
    status = file.lstat()
    return WrittenFile(status.st_size, _digest(file), _times(status))


def _times(status: os.stat_result) -> str:
    # Unlike the time of modification, the time of change cannot be set back.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _digest(file: Path) -> str:
    digest = xxhash.xxh3_128()
    with file.open("rb") as stream:
        while block := stream.read(2**20):
            digest.update(block)
    return digest.hexdigest()
