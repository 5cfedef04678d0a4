"""Graphs in .mat files for PyTorch Geometric: a data set, a loader, and a GIN that uses them."""

import importlib
from typing import TYPE_CHECKING, Any

from pinbook_shared.run import Recipe

from .settings import Settings

if TYPE_CHECKING:
    from .dataset import MatGraphDataset
    from .loader import GraphLoader

__all__ = ["GraphLoader", "MatGraphDataset", "Settings", "evaluate", "predict", "recipe", "run"]

recipe = Recipe(__name__, Settings)
run, predict, evaluate = recipe.run, recipe.predict, recipe.evaluate

_MODULES = {"MatGraphDataset": ".dataset", "GraphLoader": ".loader"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name], __name__), name)
