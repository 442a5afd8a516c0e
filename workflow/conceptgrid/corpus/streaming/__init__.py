"""Corpora that no process holds: their blocks, the sample that is read whole, and the shards."""
