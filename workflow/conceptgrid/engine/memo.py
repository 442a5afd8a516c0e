"""Facts that take a while to find, kept on disk so that planning stays quick."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from conceptgrid.engine.job import RESULTS
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import fingerprint
from conceptgrid.store.atomic import read_json, write_json

_unwritten: dict[str, Any] = {}  # A dry run plans twice.


class Memo:
    def __init__(self, write: bool) -> None:
        self._write = write
        self._known: dict[str, Any] = {} if write else _unwritten

    def get(self, key: Any, find: Callable[[], Any]) -> Any:
        """The JSON value for `key`, which must hold all that the value depends on."""
        name = fingerprint(key)
        path = RESULTS / ".memo" / f"{name}.json"
        if name not in self._known:
            with suppress(InputError):  # Absent or damaged: it is found again.
                self._known[name] = read_json(path)
        if name not in self._known:
            self._known[name] = find()
            if self._write:
                with suppress(OSError):  # On a full disk, it is for a job to say so.
                    write_json(path, self._known[name])
        return self._known[name]
