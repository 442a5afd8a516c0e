"""Merges what the shards of an index hold for one dictionary, in flat memory."""
