"""What is written to disk: atomic outputs, format versions, Zarr stores and clusterings."""
