"""The explorer: a static site that opens from disk. See docs/explorer-internals.md."""
