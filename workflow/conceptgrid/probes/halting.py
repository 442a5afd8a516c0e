"""Which of two labels to halt a model on, where the user has not said."""

import re
from collections.abc import Sequence

_UNWANTED = re.compile(r"abusive|harmful|hate|hateful|offensive|spam|toxic|unsafe", re.I)


def is_plainly_unwanted(label: str, classes: Sequence[str]) -> bool:
    """Return whether the names alone say to halt on it. 1 or `true` may well mean "is safe"."""
    return [name for name in classes if _UNWANTED.fullmatch(name)] == [label]
