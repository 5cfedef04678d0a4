"""The augmentations. Each takes an image and a `Draws`, and none needs MindSpore.

Read `pipeline`, then `policies`, then `operations`.
"""

Size = tuple[int, int]
"""Height, width."""
Range = tuple[float, float]

RANDOM_FILTERS = ("bilinear", "bicubic")
