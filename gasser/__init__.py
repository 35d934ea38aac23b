"""Experiments in learning on graphs. Public names are imported lazily, so `import gasser` does not load torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gasser.api import dataset, evaluate, fit, load, read
    from gasser.augmentations.base import Augmentation
    from gasser.embedder import Embedder
    from gasser.errors import GasserError
    from gasser.graph import Graph
    from gasser.sweeps import read_results, sweep
    from gasser.transform import GASSER
    from gasser.view import View

__version__ = "0.3.0"
__all__ = [
    "GASSER",
    "Augmentation",
    "Embedder",
    "GasserError",
    "Graph",
    "View",
    "dataset",
    "evaluate",
    "fit",
    "load",
    "read",
    "read_results",
    "sweep",
]

_MODULES = {
    "GASSER": "transform",
    "Augmentation": "augmentations.base",
    "Embedder": "embedder",
    "GasserError": "errors",
    "Graph": "graph",
    "View": "view",
    **dict.fromkeys(["dataset", "evaluate", "fit", "load", "read"], "api"),
    **dict.fromkeys(["read_results", "sweep"], "sweeps"),
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'gasser' has no attribute {name!r}")
    return getattr(import_module(f"gasser.{_MODULES[name]}"), name)
