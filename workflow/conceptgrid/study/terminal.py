"""Users' text on a terminal."""

from conceptgrid.errors import printable

__all__ = ["printable"]
