"""Fine-tuning a model to tag words or to classify texts."""
