"""The record of what conceptgrid wrote, and the place for files that it may not delete."""
