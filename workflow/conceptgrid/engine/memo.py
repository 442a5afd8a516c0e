"""What planning finds out, kept on disk so that later plans are quick and agree with it."""

import atexit
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from conceptgrid.engine.job import RESULTS
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import fingerprint
from conceptgrid.store.atomic import read_json, write_json

_postponed: dict[Path, Any] | None = None
# A dry run may plan twice, and this spares it finding everything again.
_unwritten: dict[str, Any] = {}


def postpone_writes() -> None:
    """Keep all that is remembered from now on in memory, until `write_postponed` or the exit."""
    global _postponed
    _postponed = _postponed or {}
    atexit.register(_write_if_possible)


def _write_if_possible() -> None:
    with suppress(OSError):
        write_postponed()


def write_postponed() -> None:
    global _postponed
    waiting, _postponed = _postponed or {}, None
    for path, value in waiting.items():
        write_json(path, value)


def remember(path: Path, value: Any) -> None:
    """Write a JSON value to `path`, now or when the postponed writes are done."""
    if _postponed is None:
        write_json(path, value)
    else:
        _postponed[path] = value


def recall(path: Path) -> Any:
    """Return the value that was remembered at `path`, or None if there is none."""
    if _postponed and path in _postponed:
        return _postponed[path]
    return read_json(path) if path.exists() else None


class Memo:
    """A cache of facts that take a while to find. It is always safe to delete."""

    def __init__(self, write: bool) -> None:
        self._write = write
        self._known: dict[str, Any] = {} if write else _unwritten

    def get(self, key: Any, find: Callable[[], Any]) -> Any:
        """Return the JSON value for `key`, which must hold all that the value depends on."""
        name = fingerprint(key)
        path = RESULTS / ".memo" / f"{name}.json"
        if name not in self._known:
            with suppress(InputError):  # If the file is absent or damaged, it is found again.
                self._known[name] = read_json(path)
        if name not in self._known:
            self._known[name] = find()
            if self._write:
                with suppress(OSError):  # On a full disk, it is for a job to say so.
                    remember(path, self._known[name])
        return self._known[name]
