"""Finding, downloading and opening data files."""
