"""A file that is known by its content, before it is downloaded."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PinnedFile:
    """A file of a named data set. The sha256 is that of its unpacked bytes."""

    name: str
    sha256: str
    split: str = "train"
    folder: str = ""
    """Where it lies below the data set's address."""
