"""Classifiers on hidden states: features, classifiers, baselines and their evaluation."""
