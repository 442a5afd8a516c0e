"""The config's `report:` section."""

from pathlib import Path

from conceptgrid.engine.section import Section


class Report(Section):
    """The explorer, the paper's tables and figures, and the names that concepts go by."""

    paper: bool = True
    """Write the concept paper's tables and figures, as far as the grid has what they show."""
    names: Path | None = None
    """A file of your own names for concepts, as the explorer saves it."""
    explorer: bool = True
    """Whether to build the explorer and what `conceptgrid explain` needs."""
