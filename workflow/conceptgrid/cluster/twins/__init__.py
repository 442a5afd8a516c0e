"""Dictionaries in torch, which encode on a model's device and send back only sparse codes.

Each is the twin of a dictionary in NumPy, which is the reference and offers it by `encoder_on`.
"""
