"""Users' data in messages: short, and with nothing that steers a terminal."""

from collections.abc import Iterable
from difflib import get_close_matches

_CHARACTERS, _NAMES = 40, 15


def quoted(text: str) -> str:
    """Return the start of a text, in quotes."""
    return repr(text[:_CHARACTERS] + ("..." if text[_CHARACTERS:] else ""))


def bare_name(name: str) -> str:
    """Return a column's or label's name, which is quoted only if it is long or not printable."""
    return name if name.isprintable() and len(name) <= _CHARACTERS else quoted(name)


def listed(names: Iterable[str]) -> str:
    """Return the first of some names, and how many more there are."""
    every = list(names)
    more = f" and {len(every) - _NAMES:,} more" if every[_NAMES:] else ""
    return ", ".join(map(bare_name, every[:_NAMES])) + more


def offered(wanted: str, names: Iterable[str]) -> str:
    """Return a sentence that lists a file's own names, after one that offers the nearest to
    `wanted`.
    """
    every = [name for name in names if name]
    if nearest := get_close_matches(wanted, [name[:_CHARACTERS] for name in every], n=1):
        return f"Did you mean {nearest[0]!r}? It has: {listed(every)}."
    return f"Choose from: {listed(sorted(every))}."
