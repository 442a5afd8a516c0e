"""The one error that a user's mistake raises, and users' text in messages."""

import os
import re
from collections.abc import Iterable
from difflib import get_close_matches

_MOST_CHARACTERS, _MOST_LINES = 1000, 60


class InputError(ValueError):
    """A mistake the user can mend. The message names the place, the cause and the mend.

    It may quote the input: however long that is, and whatever it holds, the message is short and
    safe to print.
    """

    def __str__(self) -> str:
        lines = super().__str__().split("\n")
        if len(lines) > _MOST_LINES:
            lines = [*lines[: _MOST_LINES - 2], "…", lines[-1]]
        return "\n".join(map(brief, lines))


def printable(value: object) -> str:
    """Return the value with its control characters spelled out, so that it cannot command a
    terminal.
    """
    return "".join(
        c if c.isprintable() or c in "\u200c\u200d" else repr(c)[1:-1] for c in str(value)
    )


def brief(line: str) -> str:
    """Return a printable line.

    A long one loses its middle, since the place and the mend are its ends.
    """
    if len(line := with_hub_addresses(line)) > _MOST_CHARACTERS:
        line = f"{line[: _MOST_CHARACTERS // 3]} … {line[-_MOST_CHARACTERS // 3 :]}"
    return printable(line)


def with_hub_addresses(text: str) -> str:
    """Call a data set's files in the hub's cache by their hf:// addresses, as a config does."""
    if "/datasets--" not in text:
        return text
    from huggingface_hub import constants

    cache = re.escape(os.path.normpath(constants.HF_HUB_CACHE))
    folder = rf"{cache}/datasets--([^/]+?)--([^/]+)/snapshots/[0-9a-f]+/"
    return re.sub(folder, r"hf://datasets/\1/\2/", text)


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence offering the known name nearest to `name`, or all of them when none is
    near.
    """
    names = sorted(known)
    if nearest := get_close_matches(name, names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(names)}." if names else "None is defined."
