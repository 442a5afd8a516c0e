"""Outputs that appear whole or not at all."""

import errno
import fcntl
import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any

from conceptgrid.errors import InputError

PASSING = "That is a fault of the file system, and nothing is damaged. Run again when it works."
_FILE_SYSTEM = "EIO ESTALE ETIMEDOUT EAGAIN EBUSY EINTR ENOTCONN EHOSTDOWN EMFILE ENFILE"

Move = Callable[[Path, Path], None]
"""A function that moves finished work from the first path to its final name, the second."""
_placing: ContextVar[Move] = ContextVar("placing")


@contextmanager
def placing(place: Callable[[Path, Path, Move], None]) -> Iterator[None]:
    """Let `place` name all finished work. Its third argument is the move that it stands in for."""
    usual = _placing.get(move)
    token = _placing.set(lambda scratch, path: place(scratch, path, usual))
    try:
        yield
    finally:
        _placing.reset(token)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = _scratch_for(path)
    try:
        yield scratch
        _placing.get(move)(scratch, path)
    finally:
        remove(scratch)


def _scratch_for(path: Path) -> Path:
    # The suffix is kept, because some writers choose the format by it.
    return path.with_name(f".{path.stem}.{os.urandom(4).hex()}.partial{path.suffix}")


def partial_path(path: Path) -> Path:
    """Return where the unfinished work on the folder `path` lies, unknown to Snakemake."""
    return path.with_name(f"{path.name}.partial")


@contextmanager
def resumable(path: Path) -> Iterator[Path]:
    """Yield a scratch folder as `atomic` does, but keep unfinished work for the next attempt.

    `path` must hold a fingerprint of the inputs, or the next attempt may continue other work.
    """
    with _unfinished(path) as partial:
        yield partial
    _placing.get(move)(partial, path)


@contextmanager
def checkpointing(path: Path) -> Iterator[Path]:
    """Yield a folder for the checkpoints of the work on `path`. It is kept until that succeeds."""
    with _unfinished(path) as partial:
        remove_cut_short(partial)
        yield partial
    remove(partial)


def remove_cut_short(folder: Path) -> None:
    """Remove the scratch files that a kill has left. safetensors names its own `.tmp…`."""
    for path in (*folder.glob(".*.partial*"), *folder.glob(".tmp*")):
        remove(path)


@contextmanager
def _unfinished(path: Path) -> Iterator[Path]:
    partial = partial_path(path)
    partial.mkdir(parents=True, exist_ok=True)
    with (partial / ".lock").open("w") as lock:
        if try_lock(lock) is False:
            raise InputError(
                f"A job of an earlier run is still working on {path}. Wait for it, or stop it."
            )
        yield partial
    (partial / ".lock").unlink(missing_ok=True)


def try_lock(file: IO[Any]) -> bool | None:
    """Lock a file until it is closed. Return False if it is taken, and None if locks don't work."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return False if isinstance(error, BlockingIOError) else None
    return True


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise damaged(path, str(error)) from None


def damaged(path: Path, cause: str) -> InputError:
    """Return the error for a stored result that cannot be trusted, with what has to be removed.

    If the error that is being handled is the file system's, the result is not to blame.
    """
    if is_passing(error := sys.exception()) or isinstance(error, PermissionError):
        return InputError(f"{path} cannot be read: {error}. {PASSING}")
    # Removing a file from a job's folder would not make the job run again.
    output = next((p for p in path.parents[:2] if (p / ".snakemake_timestamp").exists()), path)
    return InputError(
        f"{path} is damaged: {cause}. To rebuild it: "
        f"rm -r {shlex.quote(str(output))}, then repeat your `conceptgrid run` command."
    )


def require_space(path: Path, size: int) -> None:
    """Refuse to start on `size` bytes at `path` when its disk cannot hold them."""
    free = shutil.disk_usage(nearest_existing(path)).free
    if size > free:
        raise InputError(
            f"{path} needs {size / 1e9:.2f} GB, but its disk has {free / 1e9:.2f} GB free. "
            "Free some space, or ask for fewer layers or less text."
        )


def nearest_existing(path: Path) -> Path:
    """Return the path, or the nearest folder above it that exists. That is on the same disk."""
    return next(folder for folder in (path, *path.absolute().parents) if folder.exists())


def is_passing(error: BaseException | None) -> bool:
    """Whether this is one of the errors that a network file system gives now and then."""
    return errno.errorcode.get(getattr(error, "errno", None) or 0) in _FILE_SYSTEM.split()


def is_disk_full(error: BaseException) -> bool:
    # Writers in Rust and C++ keep only the system's words.
    codes = (errno.ENOSPC, errno.EDQUOT)
    return getattr(error, "errno", 0) in codes or any(os.strerror(c) in str(error) for c in codes)


def move(scratch: Path, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if scratch.is_dir():
        remove(path)
    scratch.replace(path)


def relocate(source: Path, path: Path) -> None:
    """Give a file, folder or link a free name. On another disk too, it appears only when whole."""
    try:
        source.rename(path)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        scratch = _scratch_for(path)
        try:
            if source.is_dir() and not source.is_symlink():
                shutil.copytree(source, scratch, symlinks=True)
            else:
                shutil.copy2(source, scratch, follow_symlinks=False)
            scratch.rename(path)
        finally:
            remove(scratch)
        remove(source)


def remove(path: Path, empty_parents: bool = False) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
    if empty_parents:
        with suppress(OSError):
            os.removedirs(path.parent)
