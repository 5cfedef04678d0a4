"""Fine-tune GPT to classify text, with MindNLP."""

import importlib
from typing import TYPE_CHECKING, Any

from pinbook_shared.run import Recipe

from . import compat
from .settings import Settings

if TYPE_CHECKING:
    from .fast.cells import accelerate
    from .pipeline import process_dataset, split_dataset

recipe = Recipe(__name__, Settings)
run, predict, evaluate = recipe.run, recipe.predict, recipe.evaluate

_NEED_THE_FRAMEWORK = {
    "accelerate": ".fast.cells",
    "process_dataset": ".pipeline",
    "split_dataset": ".pipeline",
}

__all__ = [
    "Settings",
    "accelerate",
    "compat",
    "evaluate",
    "predict",
    "process_dataset",
    "recipe",
    "run",
    "split_dataset",
]


def __getattr__(name: str) -> Any:
    if name not in _NEED_THE_FRAMEWORK:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_NEED_THE_FRAMEWORK[name], __name__), name)
