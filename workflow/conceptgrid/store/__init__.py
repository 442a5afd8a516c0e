"""What is written to disk: atomic outputs, format versions, Zarr arrays, tables and figures."""
