"""The concepts' tables and figures."""
