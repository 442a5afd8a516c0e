"""How concepts align with tags, and how well they would by chance."""
