"""From clusters to concepts: how they align with tags, and what each one holds."""
