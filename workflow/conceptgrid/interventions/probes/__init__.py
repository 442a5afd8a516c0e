"""Steering and ablating along the directions of probes. See docs/reference/probe-directions.md."""
