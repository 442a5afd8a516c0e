"""Generating text, in our own loop or under watch in the user's `generate`."""
