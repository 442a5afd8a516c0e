"""The scoreboard: how clusterings and baselines do on words that they were not fitted to."""
