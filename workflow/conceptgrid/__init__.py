"""Look inside language models: latent concepts and hidden-layer classifiers.

The public names are `load`, `Monitor`, `word_vectors` and the estimators in `conceptgrid.cluster`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from conceptgrid import cluster
    from conceptgrid.models.vectors import word_vectors
    from conceptgrid.probes.monitors.monitor import Monitor
    from conceptgrid.study.results import load

__all__ = ["Monitor", "cluster", "load", "word_vectors"]
_HOMES = {
    "Monitor": "probes.monitors.monitor",
    "load": "study.results",
    "word_vectors": "models.vectors",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command line and a dry run never import torch.
    if name in _HOMES:
        return getattr(import_module(f"conceptgrid.{_HOMES[name]}"), name)
    if name == "cluster":
        return import_module("conceptgrid.cluster")
    if name == "__version__":
        return import_module("importlib.metadata").version("conceptgrid")
    raise AttributeError(f"module 'conceptgrid' has no attribute {name!r}")
