"""Edits a model's states, to see whether it uses a concept, why it answers so, and to steer."""
