"""Paddle's fit-a-line, with the train and test cost drawn live."""

from pinbook_shared.run import Recipe

from .data import Rows, Scaling, load_data
from .settings import Settings

recipe = Recipe(__name__, Settings)
run, predict, evaluate = recipe.run, recipe.predict, recipe.evaluate

__all__ = ["Rows", "Scaling", "Settings", "evaluate", "load_data", "predict", "recipe", "run"]
