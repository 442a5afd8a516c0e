"""K-Means, Ward and Leaders as scikit-learn estimators.

They load on first use, so that cutting a stored dendrogram costs no import of torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from conceptgrid.cluster.kmeans import KMeans
    from conceptgrid.cluster.leaders import Leaders
    from conceptgrid.cluster.ward import Ward

__all__ = ["KMeans", "Leaders", "Ward"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module(f"{__name__}.{name.lower()}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
