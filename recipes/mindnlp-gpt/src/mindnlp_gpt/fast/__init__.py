"""CPU stand-ins for the slow parts of MindNLP's models. The recipe reads well without them.

Each one checks, at every call, that the code it stands in for is still MindNLP's own.
"""

from ..compat import import_models_on_use

import_models_on_use()

# ruff: noqa: E402
from .cells import accelerate, seed_dropout
from .frozen import frozen_layers_computed_once, will_store_frozen_layers
from .machine import make_room_for_kernels

__all__ = [
    "accelerate",
    "frozen_layers_computed_once",
    "make_room_for_kernels",
    "seed_dropout",
    "will_store_frozen_layers",
]
