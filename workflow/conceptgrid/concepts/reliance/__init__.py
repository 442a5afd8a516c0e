"""Which concepts a probe relies on."""
