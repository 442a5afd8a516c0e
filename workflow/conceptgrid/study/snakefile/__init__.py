"""What the Snakefile calls: the plan as rules see it, and the hooks around a run."""
