"""How far a study has come, and what the rest is expected to take."""
