"""The validated config. config/README.md describes every key."""
