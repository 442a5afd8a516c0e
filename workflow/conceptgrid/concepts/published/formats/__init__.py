"""The formats of published autoencoders. A new one is a module here and a line in `FORMATS`."""

from conceptgrid.concepts.published.autoencoder import PublishedAutoencoder
from conceptgrid.concepts.published.formats import (
    dictionary_learning,
    gemma_scope,
    gemma_scope_2,
    llama_scope,
    saelens,
    sparsify,
)

FORMATS: tuple[type[PublishedAutoencoder], ...] = (
    saelens.SaeLens,
    sparsify.Sparsify,
    gemma_scope.GemmaScope,
    gemma_scope_2.GemmaScope2,
    llama_scope.LlamaScope,
    dictionary_learning.DictionaryLearning,
)
