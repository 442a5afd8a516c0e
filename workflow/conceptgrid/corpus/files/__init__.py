"""Opening data files, however they were saved."""
