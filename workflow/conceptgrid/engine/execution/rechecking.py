"""Checks that a job makes of the user's files, which are repeated when it ends.

A result is named after its inputs as they were planned. If one changes while the job reads it, the
result must not stay under that name.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from conceptgrid.errors import InputError
from conceptgrid.store.atomic import Move, partial_path, placing, remove

_checks: ContextVar[list[Callable[[], None]]] = ContextVar("checks")


def check_now_and_at_end(check: Callable[[], None]) -> None:
    """Call a check that raises `InputError`, now and again before the job's outputs are named."""
    check()
    _checks.get([]).append(check)


@contextmanager
def rechecking(outputs: Sequence[Path]) -> Iterator[None]:
    """Run a job, whose outputs get their names only if its checks still hold."""
    checks: list[Callable[[], None]] = []

    def recheck() -> None:
        try:
            for check in checks:
                check()
        except InputError:
            # No later attempt may continue this work. A shard writes among the parts of its pass.
            for output in outputs:
                is_shard = output.parent.suffix == partial_path(output).suffix
                remove(output.parent if is_shard else partial_path(output))
            raise

    def place(scratch: Path, path: Path, then: Move) -> None:
        if path in outputs:
            recheck()
        then(scratch, path)

    token = _checks.set(checks)
    try:
        with placing(place):
            yield
    except BaseException:
        recheck()  # A changed file may be the cause, and may have spoilt the work so far.
        raise
    finally:
        _checks.reset(token)
