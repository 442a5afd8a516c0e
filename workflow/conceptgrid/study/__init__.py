"""A whole study: its config, its plan, and what the Snakefile does with them."""
