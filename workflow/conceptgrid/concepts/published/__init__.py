"""Autoencoders that other tools trained."""
