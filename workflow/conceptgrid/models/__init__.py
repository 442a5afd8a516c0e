"""Finds, loads and runs models. No other package hooks a model, knows its cache or generates."""
