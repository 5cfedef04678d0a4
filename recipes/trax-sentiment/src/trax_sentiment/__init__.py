"""Classify reviews with Trax. Importing the package does not import the framework."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pinbook_shared.run import Recipe

from .settings import Settings

if TYPE_CHECKING:
    from .classifier import Classifier

__all__ = ["Classifier", "Settings", "evaluate", "predict", "recipe", "run"]

recipe = Recipe(__name__, Settings)
run, predict, evaluate = recipe.run, recipe.predict, recipe.evaluate


def __getattr__(name: str) -> Any:
    if name != "Classifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(".classifier", __name__).Classifier
