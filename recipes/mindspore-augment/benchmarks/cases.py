"""What is timed."""

from typing import Any, NamedTuple

BATCH, CLASSES = 64, 1000

RECIPE = {
    "is_training": True,
    "auto_augment": "rand-m9-mstd0.5-inc1",
    "interpolation": "bicubic",
    "re_prob": 0.25,
    "re_mode": "pixel",
    "mix_up": 0.8,
    "cutmix": 1.0,
}
EVALUATION = {"is_training": False, "interpolation": "bicubic"}
DEFAULTS = {"is_training": True}


class Case(NamedTuple):
    title: str
    data: str
    options: dict[str, Any]
    size: int = 224
    batch: int = BATCH


CASES = {
    "train": Case("training", "photos", RECIPE),
    "eval": Case("evaluation", "photos", EVALUATION),
    "mindrecord": Case("training, MindRecord", "mindrecord", RECIPE),
    "defaults": Case("training, default arguments", "photos", DEFAULTS),
    "small": Case("training, 32 px", "small", RECIPE, size=32),
    "large": Case("training, 12 megapixels", "large", RECIPE, batch=8),
}
