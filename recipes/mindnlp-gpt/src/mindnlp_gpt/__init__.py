"""Fine-tune GPT to classify text, with MindNLP."""

import importlib
from typing import TYPE_CHECKING, Any

from pinbook_shared.run import Recipe

from . import compat
from .settings import Settings

if TYPE_CHECKING:
    from .fast.cells import accelerate
    from .hub import pretrained_folder
    from .pipeline import process_dataset, split_dataset

recipe = Recipe(__name__, Settings)
run, predict, evaluate = recipe.run, recipe.predict, recipe.evaluate

_IMPORTED_ON_USE = {
    "accelerate": ".fast.cells",
    "pretrained_folder": ".hub",
    "process_dataset": ".pipeline",
    "split_dataset": ".pipeline",
}

__all__ = [
    "Settings",
    "accelerate",
    "compat",
    "evaluate",
    "predict",
    "pretrained_folder",
    "process_dataset",
    "recipe",
    "run",
    "split_dataset",
]


def __getattr__(name: str) -> Any:
    if name not in _IMPORTED_ON_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_IMPORTED_ON_USE[name], __name__), name)
