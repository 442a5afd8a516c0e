"""The figures of the probes."""
