"""How the concepts of a whole index align with tags, from sums over its shards."""
