"""What one request, and all requests together, may ask for. See docs/reference/serve.md."""

CHARACTERS = 4000
"""Of a text, or of all the turns of a conversation."""
TOKENS = 1000
"""Of the same, without those of a chat template."""
TURNS = 50
ACTIVE_UNITS = 1_000_000
"""Over all the rows and layers of one text."""
WRITTEN_TOKENS = 256
NAME_CHARACTERS = 500
BODY_BYTES = 100_000

# These count what is running or waiting at one time.
TEXTS_AT_ONCE = 4
REPLIES_AT_ONCE = 4
CONNECTIONS = 128
