"""Probes that watch a model write, and halt it at a promised rate of false alarms."""
