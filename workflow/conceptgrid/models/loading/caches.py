"""Importing this fills a cache that transformers would otherwise fill at its first load of a model.

That takes longer than loading a small model. A run's server does it once for all its jobs.
"""

from transformers.conversion_mapping import get_checkpoint_conversion_mapping

get_checkpoint_conversion_mapping("bert")
