"""Train, validation and test splits, with no text in two of them."""
