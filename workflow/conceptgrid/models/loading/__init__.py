"""Loading models, adapters and tokenizers."""
