"""The one error that a user's mistake raises."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake the user can mend. The message names the place, the cause and the mend."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence offering the known name nearest to `name`, or all of them when none is near."""
    names = sorted(known)
    if nearest := get_close_matches(name, names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(names)}." if names else "None is defined."
