from pinbook_shared.run import Recipe

from .settings import Settings

recipe = Recipe(__name__, Settings)
run, predict, evaluate = recipe.run, recipe.predict, recipe.evaluate
