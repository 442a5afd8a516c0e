"""K-Means, Ward, Leaders and a sparse autoencoder as scikit-learn estimators.

They load on first use, so that cutting a stored dendrogram costs no import of torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from conceptgrid.cluster.methods import METHODS

if TYPE_CHECKING:
    from conceptgrid.cluster.kmeans import KMeans as KMeans
    from conceptgrid.cluster.leaders import Leaders as Leaders
    from conceptgrid.cluster.sae import SparseAutoencoder as SparseAutoencoder
    from conceptgrid.cluster.ward import Ward as Ward

__all__ = [method.estimator for method in METHODS.values()]


def __getattr__(name: str) -> Any:
    for module, method in METHODS.items():
        if method.estimator == name:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
