"""The explorer: a static site that opens from disk. docs/explorer.md says how it is built."""
