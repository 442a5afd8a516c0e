"""Checks that a job makes of the user's files, which are repeated when it ends.

A result is named after its inputs as they were planned. If one changes while the job reads it, the
result must not stay under that name.
"""

from collections.abc import Callable
from contextvars import ContextVar

_checks: ContextVar[list[Callable[[], None]]] = ContextVar("checks")


def rely_on(check: Callable[[], None]) -> None:
    """Call a check that raises `InputError`, now and again before the job's outputs are named."""
    check()
    _checks.get([]).append(check)
