"""The index: the codes of a whole train split, in shards, and what is merged from them."""
