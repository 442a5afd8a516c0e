"""Users' text on a terminal."""


def printable(value: object) -> str:
    """A corpus must not be able to send commands to the terminal."""
    return "".join(
        c if c.isprintable() or c in "\u200c\u200d" else repr(c)[1:-1] for c in str(value)
    )
