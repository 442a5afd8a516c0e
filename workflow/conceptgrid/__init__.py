"""Look inside language models: latent concepts and hidden-layer classifiers.

The public names are `load`, `word_vectors` and the estimators in `conceptgrid.cluster`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from conceptgrid import cluster
    from conceptgrid.models.vectors import word_vectors
    from conceptgrid.study.results import load

__all__ = ["cluster", "load", "word_vectors"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command line and a dry run never import torch.
    if name == "word_vectors":
        return import_module("conceptgrid.models.vectors").word_vectors
    if name == "load":
        return import_module("conceptgrid.study.results").load
    if name == "cluster":
        return import_module("conceptgrid.cluster")
    raise AttributeError(f"module 'conceptgrid' has no attribute {name!r}")
