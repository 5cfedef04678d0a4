"""timm's image augmentation for MindSpore, and a classifier trained through it."""

from typing import TYPE_CHECKING

from pinbook_shared.lazy import imported_on_use
from pinbook_shared.run import Recipe

from .settings import Settings

if TYPE_CHECKING:
    from .images.mindrecord import convert_to_mindrecord
    from .loader import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD, create_imagenet_loader
    from .sheet import write_contact_sheet

__all__ = [
    "IMAGENET_DEFAULT_MEAN",
    "IMAGENET_DEFAULT_STD",
    "Settings",
    "convert_to_mindrecord",
    "create_imagenet_loader",
    "evaluate",
    "predict",
    "recipe",
    "run",
    "write_contact_sheet",
]

recipe = Recipe(__name__, Settings, outputs=["augmented.png"], loads_data=True)
run, predict, evaluate = recipe.run, recipe.predict, recipe.evaluate

__getattr__ = imported_on_use(
    __name__,
    {
        "IMAGENET_DEFAULT_MEAN": ".loader",
        "IMAGENET_DEFAULT_STD": ".loader",
        "convert_to_mindrecord": ".images.mindrecord",
        "create_imagenet_loader": ".loader",
        "write_contact_sheet": ".sheet",
    },
)
